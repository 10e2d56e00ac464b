@echo off
rem Finds Python {{python}} and runs installer.py with it.
setlocal
set "VERSION={{python}}"
set "INSTALLER=%~dp0installer.py"
set "FOUND=No Python was found on this computer."
set "STATUS="
if not exist "%INSTALLER%" (
    echo NOT INSTALLED. Copy or extract the whole folder, then open Install.cmd inside it.
    pause
    exit /b 1
)

call :try "%LOCALAPPDATA%\Programs\Python\Python%VERSION:.=%\python.exe"
call :try "%ProgramFiles%\Python%VERSION:.=%\python.exe"
call :try py -%VERSION%
call :try py -3
call :try python
if not defined STATUS (
    echo NOT INSTALLED. This folder needs 64-bit Python %VERSION%. %FOUND%
    echo Install Python %VERSION% from python.org and try again, or ask for a folder made for the Python that you have.
    set "STATUS=1"
)
echo.
pause
exit /b %STATUS%

:try
if defined STATUS exit /b
rem Python answers with its minor version as its exit code, plus 500 to tell it from the codes of cmd and py.
%* -I -c "import sys; sys.exit(500 + sys.version_info[1])" >nul 2>nul
if not errorlevel 500 exit /b
if errorlevel 600 exit /b
set /a "MINOR=%errorlevel% - 500"
set "FOUND=This computer has Python 3.%MINOR%."
if not "3.%MINOR%"=="%VERSION%" exit /b
%* -I "%INSTALLER%"
set "STATUS=%errorlevel%"
exit /b
