package kernel

// TakeRuns copies a run of bytes from each offset in a table to values, where they lie a step apart.
// It skips an offset at which the table has no whole run.
func TakeRuns(values, table []byte, offsets []int, step, run int) {
	if hasRuns(values, table, offsets, step, run) {
		moveRuns(values, table, offsets, step, run, false)
	}
}

// PutRuns is the reverse of TakeRuns. It writes in the order of the offsets.
func PutRuns(values, table []byte, offsets []int, step, run int) {
	if hasRuns(values, table, offsets, step, run) {
		moveRuns(values, table, offsets, step, run, true)
	}
}

// hasRuns checks the values, and reports whether there may be anything to copy.
func hasRuns(values, table []byte, offsets []int, step, run int) bool {
	if len(offsets) == 0 || run == 0 {
		return false
	}
	extent(0).along(len(offsets), step).along(run, 1).mustFit("values", len(values))
	return run <= len(table)
}

func moveRunsPlain(values, table []byte, offsets []int, step, run int, puts bool) {
	for i, offset := range offsets {
		if uint(offset) > uint(len(table)-run) {
			continue
		}
		to, from := values[i*step:], table[offset:]
		if puts {
			to, from = from, to
		}
		switch run {
		case 4:
			*(*[4]byte)(to) = [4]byte(from)
		case 8:
			*(*[8]byte)(to) = [8]byte(from)
		default:
			copy(to[:run], from)
		}
	}
}
