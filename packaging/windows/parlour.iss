; Inno Setup. build.py defines Version and Bundle. Chats and models live elsewhere, and stay.
[Setup]
AppName=Parlour
AppVersion={#Version}
DefaultDirName={autopf}\Parlour
PrivilegesRequired=lowest
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
MinVersion=10.0.17763
DisableProgramGroupPage=yes
ChangesAssociations=yes
ChangesEnvironment=yes
UninstallDisplayIcon={app}\parlour-app.exe

[InstallDelete]
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "{#Bundle}\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\Parlour"; Filename: "{app}\parlour-app.exe"

[Registry]
Root: HKA; Subkey: "Software\Classes\.gguf\OpenWithProgids"; ValueType: string; ValueName: "Parlour.Model"; Flags: uninsdeletevalue
Root: HKA; Subkey: "Software\Classes\Parlour.Model"; Flags: uninsdeletekey
Root: HKA; Subkey: "Software\Classes\Parlour.Model\shell\open\command"; ValueType: string; ValueData: """{app}\parlour-app.exe"" open ""%1"""
Root: HKCU; Subkey: "Environment"; ValueType: expandsz; ValueName: "Path"; ValueData: "{olddata};{app}"; Check: NotOnPath

[Run]
Filename: "{app}\parlour-app.exe"; Description: "Open Parlour"; Flags: postinstall nowait skipifsilent

[Code]
function NotOnPath: Boolean;
var
  Path: String;
begin
  RegQueryStringValue(HKCU, 'Environment', 'Path', Path);
  Result := Pos(ExpandConstant('{app}'), Path) = 0;
end;
