//go:build (amd64 || arm64) && !purego

package kernel

func integerLanes() int { return widestLanes() }

func integerPanel(t *integerPanelArgs, p *IntegerPacking) {
	if useSIMD {
		integerPanelSIMD(t, p.method)
	} else {
		integerPanelPlain(t, p)
	}
}

func subtractZeros(f *finishArgs) {
	if useSIMD {
		subtractZerosSIMD(f)
	} else {
		subtractZerosPlain(f)
	}
}

func scaleSums(f *finishArgs) {
	if useSIMD {
		scaleSumsSIMD(f)
	} else {
		scaleSumsPlain(f)
	}
}

func requantizeSums(f *finishArgs) {
	if useSIMD {
		requantizeSumsSIMD(f)
	} else {
		requantizeSumsPlain(f)
	}
}

func sumTaps(t *tapsArgs) {
	if useSIMD {
		sumTapsSIMD(t)
	} else {
		sumTapsPlain(t)
	}
}

func sumWindows(t *tapsArgs) {
	if useSIMD {
		sumWindowsSIMD(t)
	} else {
		sumWindowsPlain(t)
	}
}

func maxTaps(t *tapsArgs) {
	if useSIMD {
		maxTapsSIMD(t)
	} else {
		maxTapsPlain(t)
	}
}

// inVectors is inRuns for assembly that takes whole vectors of bytes.
func inVectors(n int, assembly func(at, count int)) int { return inRuns(n&-channelRun(), assembly) }

func flipBytes(dst, src []byte, flip byte) {
	done := inVectors(len(src), func(at, n int) { flipBytesSIMD(&dst[at], &src[at], n, uint32(flip)) })
	flipBytesPlain(dst[done:], src[done:], flip)
}

func addCodes(p *codePairArgs, dst, a, b []byte) {
	done := inVectors(len(dst), func(at, n int) { addCodesSIMD(p, &dst[at], &a[at], &b[at], n) })
	addCodesPlain(p, dst[done:], a[done:], b[done:])
}

func multiplyCodes(p *codePairArgs, dst, a, b []byte) {
	done := inVectors(len(dst), func(at, n int) { multiplyCodesSIMD(p, &dst[at], &a[at], &b[at], n) })
	multiplyCodesPlain(p, dst[done:], a[done:], b[done:])
}

func quantizeFloats(p *codeArgs, dst []byte, src []float32, scale float32) {
	done := inVectors(len(src), func(at, n int) { quantizeFloatsSIMD(p, &dst[at], &src[at], n, scale) })
	quantizeFloatsPlain(p, dst[done:], src[done:], scale)
}

func lookUpCodes(dst, src []byte, table *[256]byte) {
	done := inVectors(len(src), func(at, n int) { lookUpCodesSIMD(&dst[at], &src[at], &table[0], n) })
	lookUpCodesPlain(dst[done:], src[done:], table)
}
