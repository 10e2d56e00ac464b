#!/bin/sh
# Finds Python {{python}} and runs installer.py with it.

# A Linux file manager runs a script with no window.
if [ $# = 0 ] && [ ! -t 0 ] && [ ! -t 1 ] && [ -n "$DISPLAY$WAYLAND_DISPLAY" ]; then
    command -v gnome-terminal >/dev/null && exec gnome-terminal -- sh "$0" --in-window
    for terminal in x-terminal-emulator konsole xterm; do
        command -v $terminal >/dev/null && exec $terminal -e sh "$0" --in-window
    done
fi

finish() {
    if [ -t 0 ]; then printf '\nPress Enter to close. '; read -r _; fi
    exit "$1"
}

found="No Python was found on this computer."
for python in python{{python}} /Library/Frameworks/Python.framework/Versions/{{python}}/bin/python3 python3; do
    version=$("$python" -I -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null) || continue
    if [ "$version" = {{python}} ]; then
        "$python" -I "$(dirname "$0")/installer.py"
        finish $?
    fi
    found="This computer has Python $version."
done
echo "NOT INSTALLED. This folder needs Python {{python}}. $found"
echo "Install Python {{python}} and try again, or ask for a folder made for the Python that you have."
finish 1
