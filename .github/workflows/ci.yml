name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Rust
        run: |
          rustup toolchain install 1.96.0 --profile minimal --component clippy,rustfmt --target wasm32-unknown-unknown
          rustup default 1.96.0
      # It fetches cargo-nextest, and the tools that check the code for macOS.
      - uses: mamba-org/setup-micromamba@v2
      # A release is built from nothing but its sources.
      - if: github.ref_type != 'tag'
        uses: Swatinem/rust-cache@v2
        with:
          workspaces: |
            .
            extensions
      - run: ./x test
      - if: github.ref_type == 'tag'
        name: Build the tarball and the packages, and check that they have the tag's version
        run: |
          ./x dist
          ls dist/loop-pack-"${GITHUB_REF_NAME#v}"-*.tar.gz
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist/
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
      # For npm's provenance.
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Attach the tarballs and checksums to the tag
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum --check -- *.sha256
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber -- *.tar.gz *.sha256
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Publish the binaries, then the package that names them
        working-directory: dist/npm
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for package in ./loop-pack-darwin-*.tgz ./loop-pack-linux-*.tgz "./loop-pack-${GITHUB_REF_NAME#v}.tgz"; do
            name=$(basename "$package" "-${GITHUB_REF_NAME#v}.tgz")
            [ -n "$(npm view "$name@${GITHUB_REF_NAME#v}" version 2>/dev/null)" ] || npm publish --provenance --access public "$package"
          done
