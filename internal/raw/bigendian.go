//go:build !(386 || amd64 || arm || arm64 || loong64 || mips64le || mipsle || ppc64le || riscv64 || wasm)

package raw

// Tensors are little-endian in files and are used where they lie, so on this platform every answer would be wrong.
const _ int = "Inlay needs a little-endian processor"
