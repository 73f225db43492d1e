//go:build !(amd64 || arm64) || purego

package kernel

func decodeColumn(t *blockColumnsArgs) { decodeColumnPlain(t) }
func dotColumns(t *blockColumnsArgs)   { dotColumnsPlain(t) }

func roundFloats(dst, src []float32)                    { roundPlain(dst, src) }
func saturate(dst []byte, src []float32, least float32) { saturatePlain(dst, src, least) }
func floatBytesOf(dst []float32, src []byte, flip byte) { floatBytesPlain(dst, src, flip) }
func widenBytes(dst []uint16, src []byte, flip byte)    { widenBytesPlain(dst, src, flip) }
func rangeOf(x []float32) (low, high float32)           { return rangeOfPlain(x) }
