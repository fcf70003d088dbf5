name: Build
on:
  workflow_dispatch:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - uses: mamba-org/setup-micromamba@v2
      - if: runner.os == 'Linux'
        run: sudo packaging/setup.sh system
      - run: uv run --no-project --python 3.12 packaging/build.py
      - name: Smoke test
        run: |
          build/bundle/parlour/parlour doctor
          build/bundle/parlour/parlour pull HuggingFaceTB/SmolLM2-135M-Instruct
          build/bundle/parlour/parlour ask --temperature 0 --max-tokens 12 "What is the capital of France?" | grep Paris
      - uses: actions/upload-artifact@v4
        with:
          name: parlour-${{ matrix.os }}
          path: dist/
