"""The machines that a folder can be made for, as uv, pip and environment markers each name them."""

from dataclasses import dataclass

from packaging.tags import mac_platforms

OLDEST_MACOS = 13
OLDEST_GLIBC = 28


@dataclass(frozen=True, slots=True)
class Target:
    title: str
    triple: str
    sys_platform: str
    machine: str
    tags: tuple[str, ...]
    """The platform tags of the wheels that it can install, best first."""
    script: str
    """The name of the file that its user double-clicks."""

    def markers(self, python: str) -> dict[str, str]:
        """Every marker is given, since one left out would take its value from this machine."""
        return {
            "implementation_name": "cpython",
            "implementation_version": f"{python}.0",
            "os_name": "nt" if self.sys_platform == "win32" else "posix",
            "platform_machine": self.machine,
            "platform_python_implementation": "CPython",
            "platform_release": "",
            "platform_system": {"win32": "Windows", "linux": "Linux", "darwin": "Darwin"}[self.sys_platform],
            "platform_version": "",
            "python_full_version": f"{python}.0",
            "python_version": python,
            "sys_platform": self.sys_platform,
        }


def _mac(processor: str, triple: str, machine: str) -> Target:
    tags = tuple(mac_platforms((OLDEST_MACOS, 0), machine))
    return Target(f"macOS {OLDEST_MACOS} or later on {processor}", triple, "darwin", machine, tags, "Install.command")


_MANYLINUX = (*(f"manylinux_2_{minor}_x86_64" for minor in range(OLDEST_GLIBC, 4, -1)), "manylinux2014_x86_64")

TARGETS = {
    "windows": Target(
        "Windows 10 or later on x86-64", "x86_64-pc-windows-msvc", "win32", "AMD64", ("win_amd64",), "Install.cmd"
    ),
    "linux": Target(
        f"Linux on x86-64 with glibc 2.{OLDEST_GLIBC} or later",
        f"x86_64-manylinux_2_{OLDEST_GLIBC}",
        "linux",
        "x86_64",
        _MANYLINUX,
        "install.sh",
    ),
    "macos": _mac("Apple silicon", "aarch64-apple-darwin", "arm64"),
    "macos-intel": _mac("Intel", "x86_64-apple-darwin", "x86_64"),
}
