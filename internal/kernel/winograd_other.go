//go:build !(amd64 || arm64) || purego

package kernel

func (b *winogradBlock) evaluatePatch(square, plane int, pixels *patchPixels) {
	b.evaluatePatchPlain(square, plane, pixels)
}
func (b *winogradBlock) multiplySlab(s slab, columns span) { b.multiplySlabPlain(s, columns) }
func (b *winogradBlock) interpolate(squares []square, columns span) {
	b.interpolatePlain(squares, columns)
}
