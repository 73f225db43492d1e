package kernel

// CopyToPanels copies a matrix, whose elements have a size and whose strides count elements, to
// dst as [panel, row, Panel]. It leaves alone the columns that only fill the last panel.
func CopyToPanels(dst, src []byte, size, rows, columns, rowStride, columnStride int) {
	whole := columns / Panel
	to, from := []int{rows * Panel, Panel, 1}, []int{Panel * columnStride, rowStride, columnStride}
	CopyStrided(dst, src, size, []int{whole, rows, Panel}, to, from)
	if rest := columns % Panel; rest > 0 && rows > 0 {
		CopyStrided(dst[whole*to[0]*size:], src[whole*from[0]*size:], size, []int{rows, rest}, to[1:], from[1:])
	}
}
