package main

// A weightType is how the B of a product is stored.
type weightType struct {
	name  string       // ends the names of its kernels
	widen *instruction // nil for float32
}

func (w weightType) bytes() int {
	if w.widen != nil {
		return floatBytes / 2
	}
	return floatBytes
}

var halfWeights = []weightType{{"Float16", &fcvtl}, {"BFloat16", &shll16}}

// typeOfB belongs to the kernel that is being emitted.
var typeOfB weightType

// halfProducts emits the kernels of products again, for weights that they widen in registers.
func halfProducts() {
	for _, typeOfB = range halfWeights {
		gemmTiles()
		gemmThin()
	}
	typeOfB = weightType{}
}

// loadB loads vector v of a row of B. Weights of 16 bits come only in whole tiles.
func (t tile) loadB(row register, v int) vector {
	if typeOfB.widen == nil {
		return t.load(row, v)
	}
	x := load(vectorBytes/2, at(row, v*vectorBytes/2))
	return typeOfB.widen.onto(x, x)
}
