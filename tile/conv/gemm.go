package conv

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
)

// longestGemm is the cost, in multiplications, of about a tenth of a second.
const longestGemm = 1 << 32

// gemm is [kernel.Gemm] in pieces, between which a run can be cancelled.
func gemm(ticker kernel.Ticker, p *kernel.GemmArgs) { gemmWithin(longestGemm, ticker, p) }

// gemmWithin halves a product until each piece costs no more than a limit.
func gemmWithin(limit float64, ticker kernel.Ticker, p *kernel.GemmArgs) {
	cost := float64(p.M+weightCost) * float64(intmath.RoundUp(p.N, kernel.Panel)) * float64(p.K)
	if cost <= limit {
		kernel.Gemm(p)
		ticker.Tick(int(min(cost, math.MaxInt32)))
		return
	}
	first, second := halves(*p)
	gemmWithin(limit, ticker, &first)
	gemmWithin(limit, ticker, &second)
}

// halves cuts a product's longest dimension in two. The first half must run first.
func halves(p kernel.GemmArgs) (first, second kernel.GemmArgs) {
	first, second = p, p
	switch panels := intmath.CeilDiv(p.N, kernel.Panel); max(p.M, panels, p.K) {
	case p.M:
		first.M, second.M = p.M/2, p.M-p.M/2
		second.A, second.C = p.A[first.M*p.LDA:], p.C[first.M*p.LDC:]
		second.Residual = tailOf(p.Residual, first.M*p.ResidualStride)
	case panels:
		first.N = panels / 2 * kernel.Panel
		second.N = p.N - first.N
		second.C = p.C[first.N:]
		skipWeights(&second, panels/2*p.PanelStride)
		second.Bias, second.Residual = tailOf(p.Bias, first.N), tailOf(p.Residual, first.N)
	default:
		first.K, second.K = p.K/2, p.K-p.K/2
		second.A = p.A[first.K:]
		skipWeights(&second, first.K*p.LDB)
		first.Activation = nil
		second.Epilogue = kernel.Epilogue{Residual: p.C, ResidualStride: p.LDC, Activation: p.Activation}
	}
	return first, second
}

func skipWeights(p *kernel.GemmArgs, offset int) {
	p.B, p.Halves.Data = tailOf(p.B, offset), tailOf(p.Halves.Data, offset)
}

// tailOf returns an operand from an offset on, or nil if it is absent.
func tailOf[T any](operand []T, offset int) []T {
	if operand == nil {
		return nil
	}
	return operand[offset:]
}
