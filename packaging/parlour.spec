# PyInstaller's description of the bundle, for all three systems. build.py runs it.
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, copy_metadata

sys.path.insert(0, SPECPATH)
import contents

notices = Path(workpath, "third-party-licences.txt")
notices.write_text(contents.licences(), "utf-8")
icon = None if sys.platform == "linux" else str(contents.ROOT / "build/parlour.png")

found = Analysis(
    [str(Path(SPECPATH, "entry.py"))],
    pathex=[str(contents.ROOT)],
    binaries=contents.engine_libraries(),
    datas=[
        *contents.own_data(),
        *contents.ocr_data(),
        (str(notices), "resources"),
        *(file for name in contents.WITH_DATA for file in collect_data_files(name)),
        *(file for name in contents.WITH_METADATA for file in copy_metadata(name)),
    ],
    hiddenimports=[*contents.own_modules(), "resources"],
    excludes=list(contents.UNUSED_MODULES),
)
files = [entry for entry in (*found.binaries, *found.datas) if contents.is_wanted(*entry[:2])]
files = [contents.without_jbig(entry, Path(workpath)) for entry in files]
code = PYZ(found.pure)


def program(name, console):
    entitlements = str(Path(SPECPATH, "macos/entitlements.plist"))
    return EXE(code, found.scripts, exclude_binaries=True, name=name, console=console, icon=icon, entitlements_file=entitlements)


# Only Linux can use one program for both the command line and the window.
programs = [program("parlour", console=True)]
if sys.platform != "linux":
    programs.append(program("parlour-app", console=False))
folder = COLLECT(*programs, files, name="parlour")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Parlour.app",
        icon=icon,
        bundle_identifier="app.parlour.Parlour",
        version=version("parlour"),
        info_plist={
            "CFBundleExecutable": "parlour-app",
            "CFBundleDocumentTypes": [{"CFBundleTypeExtensions": ["gguf"], "CFBundleTypeRole": "Viewer"}],
            "LSBackgroundOnly": False,
            "LSMinimumSystemVersion": "13.3",
            "NSMicrophoneUsageDescription": "Parlour turns your speech into text on this Mac.",
        },
    )
