//go:build !(amd64 || arm64) || purego

package kernel

func rank(places []Place, x []float32, flip int32) { rankPlain(places, x, flip) }
