"""From the bundle to what users download, for each system."""

import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
APP_ID = "app.parlour.Parlour"
LINUX_FILES = {
    HERE / "linux/parlour.desktop": "usr/share/applications/parlour.desktop",
    HERE / "linux/metainfo.xml": f"usr/share/metainfo/{APP_ID}.metainfo.xml",
    HERE / "linux/mime.xml": "usr/share/mime/packages/parlour.xml",
    HERE.parent / "resources/parlour.svg": "usr/share/icons/hicolor/scalable/apps/parlour.svg",
    HERE.parent / "LICENSE": "usr/share/doc/parlour/copyright",
}


def linux(bundles: Path, dist: Path, name: str, version: str) -> None:
    offline = (bundles / "parlour/_internal/carried-models").exists()
    # Model weights do not compress, and trying takes minutes.
    level = "1" if offline else "9"
    subprocess.run(
        [
            "tar",
            "-I",
            f"zstd -T0 -{level}",
            "-cf",
            dist / f"{name}.tar.zst",
            "-C",
            bundles,
            "parlour",
        ],
        check=True,
    )
    with tempfile.TemporaryDirectory(dir=bundles) as folder:
        root = Path(folder, "root")
        shutil.copytree(
            bundles / "parlour", root / "opt/parlour", symlinks=True, copy_function=os.link
        )
        for source, target in LINUX_FILES.items():
            (root / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / target)
        (root / "usr/bin").mkdir()
        (root / "usr/bin/parlour").symlink_to("/opt/parlour/parlour")
        facts = {
            "version": version,
            "architecture": subprocess.check_output(
                ["dpkg", "--print-architecture"], text=True
            ).strip(),
            "kilobytes": sum(each.lstat().st_size for each in root.rglob("*")) // 1024,
            "glibc": platform.libc_ver()[1],
        }
        (root / "DEBIAN").mkdir()
        (root / "DEBIAN/control").write_text((HERE / "linux/control").read_text().format(**facts))
        packing = ["-Zzstd", "-z1"] if offline else ["-Zxz", "-z3"]
        subprocess.run(
            ["dpkg-deb", "--root-owner-group", *packing, "--build", root, dist / f"{name}.deb"],
            check=True,
        )


def macos(bundles: Path, dist: Path, name: str, version: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        app = shutil.copytree(bundles / "Parlour.app", Path(folder, "Parlour.app"), symlinks=True)
        if (app / "Contents/Resources/carried-models").exists():
            (app / "Contents/Frameworks/carried-models").symlink_to("../Resources/carried-models")
        entitled = ["--entitlements", HERE / "macos/entitlements.plist"]
        subprocess.run(["codesign", "--force", "--deep", "--sign", "-", *entitled, app], check=True)
        Path(folder, "Applications").symlink_to("/Applications")
        image = ["-volname", f"Parlour {version}", "-srcfolder", folder, "-ov", "-format", "ULFO"]
        subprocess.run(["hdiutil", "create", *image, dist / f"{name}.dmg"], check=True)


def windows(bundles: Path, dist: Path, name: str, version: str) -> None:
    if not (compiler := shutil.which("iscc")):
        install = [
            "winget",
            "install",
            "--exact",
            "--id",
            "JRSoftware.InnoSetup",
            "--scope",
            "machine",
        ]
        subprocess.run(install, check=True)
        compiler = os.path.expandvars(r"%ProgramFiles(x86)%\Inno Setup 6\ISCC.exe")
    defined = [f"/DVersion={version}", f"/DBundle={bundles / 'parlour'}", f"/O{dist}", f"/F{name}"]
    subprocess.run([compiler, "/Q", *defined, HERE / "windows/parlour.iss"], check=True)
