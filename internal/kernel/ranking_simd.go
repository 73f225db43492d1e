//go:build (amd64 || arm64) && !purego

package kernel

// rankArgs describes as many columns as a vector has lanes, with at least one row and one place.
type rankArgs struct {
	keys         *int32
	x            *float32
	rows, places int
	flip         int32
}

func rank(places []Place, x []float32, flip int32) {
	if !useSIMD {
		rankPlain(places, x, flip)
		return
	}
	for column := 0; column < RankedColumns; column += lanes {
		rankSIMD(&rankArgs{&places[0].keys[column], &x[column], len(x) / RankedColumns, len(places), flip})
	}
}
