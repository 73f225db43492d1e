//go:build !(amd64 || arm64) || purego

package kernel

const dotsAreSigned = false

func integerLanes() int                   { return 4 }
func fastestIntegerMethod() integerMethod { return dotted }

func integerPanel(t *integerPanelArgs, p *IntegerPacking) { integerPanelPlain(t, p) }

func subtractZeros(f *finishArgs)  { subtractZerosPlain(f) }
func scaleSums(f *finishArgs)      { scaleSumsPlain(f) }
func requantizeSums(f *finishArgs) { requantizeSumsPlain(f) }
func sumTaps(t *tapsArgs)          { sumTapsPlain(t) }
func sumWindows(t *tapsArgs)       { sumWindowsPlain(t) }
func maxTaps(t *tapsArgs)          { maxTapsPlain(t) }

func flipBytes(dst, src []byte, flip byte)            { flipBytesPlain(dst, src, flip) }
func addCodes(p *codePairArgs, dst, a, b []byte)      { addCodesPlain(p, dst, a, b) }
func multiplyCodes(p *codePairArgs, dst, a, b []byte) { multiplyCodesPlain(p, dst, a, b) }
func lookUpCodes(dst, src []byte, table *[256]byte)   { lookUpCodesPlain(dst, src, table) }

func quantizeFloats(p *codeArgs, dst []byte, src []float32, scale float32) {
	quantizeFloatsPlain(p, dst, src, scale)
}
