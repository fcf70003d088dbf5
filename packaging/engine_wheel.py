"""Builds llama-cpp-python for any computer: every CPU variant, and Vulkan or Metal."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

PACKAGING = Path(__file__).parent.resolve()
BUILD = PACKAGING.parent / "build"
# With a newer glslang one shader fails with "Invalid capability operand".
SHADER_TOOLS = ["shaderc=2026.2", "glslang=16.3", "spirv-tools=2026.2", "spirv-headers"]
VULKAN = ["libvulkan-headers", "libvulkan-loader"]
EVERY_CPU = "-DGGML_BACKEND_DL=ON -DGGML_CPU_ALL_VARIANTS=ON -DGGML_VULKAN=ON"
APPLE_SILICON = "-DGGML_METAL=ON -DCMAKE_OSX_DEPLOYMENT_TARGET=13.3"


def vulkan_environment() -> dict[str, str]:
    tools = BUILD / "vulkan-tools"
    if not tools.exists():
        if not shutil.which("micromamba"):
            sys.exit("Install micromamba, which fetches the shader compiler, then try again.")
        create = ["micromamba", "create", "-qy", "-p", str(tools), "-c", "conda-forge"]
        subprocess.run([*create, *SHADER_TOOLS, *VULKAN], check=True)
    prefix = tools / "Library" if sys.platform == "win32" else tools
    return {
        "PATH": os.environ["PATH"] + os.pathsep + str(prefix / "bin"),
        "CMAKE_PREFIX_PATH": str(prefix),
    }


def engine_wheel(python: Path) -> Path:
    """Compiles only if build/ has no wheel of the pinned version."""
    pins = (PACKAGING / "requirements.txt").read_text()
    pin = re.search(r"^llama-cpp-python==(\S+)(?:.*\\\n)+.*", pins, re.MULTILINE)
    assert pin
    folder = BUILD / f"engine-{pin[1]}"
    if not any(folder.glob("*.whl")):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "pin.txt").write_text(pin[0])
        apple = sys.platform == "darwin"
        environment = {
            "CMAKE_ARGS": f"-DGGML_NATIVE=OFF {APPLE_SILICON if apple else EVERY_CPU}",
            "SKBUILD_CMAKE_DEFINE": f"CMAKE_PROJECT_llama.cpp_INCLUDE={PACKAGING}/llama-only.cmake",
            **({} if apple else vulkan_environment()),
        }
        print("Compiling llama.cpp for every processor. This takes 10 to 40 minutes.", flush=True)
        wheel = [python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-cache-dir"]
        subprocess.run(
            [*wheel, "-r", "pin.txt", "-w", "."],
            cwd=folder,
            env=os.environ | environment,
            check=True,
        )
    return next(folder.glob("*.whl"))
