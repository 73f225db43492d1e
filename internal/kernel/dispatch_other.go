//go:build !(amd64 || arm64) || purego

package kernel

func tileColumns() int { return Panel }

func gemm(p *GemmArgs)                    { gemmPlain(p) }
func conv(p *ConvArgs)                    { convPlain(p) }
func slide(op windowOp, p *DepthwiseArgs) { slidePlain(op, p) }

func unary(op Function, dst, src []float32)      { unaryPlain(op, dst, src) }
func clip(dst, src []float32, low, high float32) { clipPlain(dst, src, low, high) }
func binary(op binaryOp, dst, a, b []float32)    { binaryPlain(op, dst, a, b) }
func axpy(dst, x []float32, alpha float32)       { axpyPlain(dst, x, alpha) }

func sum(x []float32, center float32) float64        { return sumPlain(x, center) }
func sumSquares(x []float32, center float32) float64 { return sumSquaresPlain(x, center) }
func maxOf(x []float32) float32                      { return maxOfPlain(x) }
func dot(a, b []float32) float64                     { return dotPlain(a, b) }

func expAndSum(dst, src []float32, largest float32) float64 { return expAndSumPlain(dst, src, largest) }

func normalize(dst, src, scale, bias []float32, center, factor float32) {
	normalizePlain(dst, src, scale, bias, center, factor)
}

func widenFloat16(dst []float32, src []uint16)   { widenFloat16Plain(dst, src) }
func narrowFloat16(dst []uint16, src []float32)  { narrowFloat16Plain(dst, src) }
func widenBFloat16(dst []float32, src []uint16)  { widenBFloat16Plain(dst, src) }
func narrowBFloat16(dst []uint16, src []float32) { narrowBFloat16Plain(dst, src) }

func copyPlane(dst, src []byte, run int, outer, inner *copyLoop) {
	copyPlanePlain(dst, src, run, outer, inner)
}

// WithoutAssembly runs test, since there is none to turn off.
func WithoutAssembly(test func()) { test() }
