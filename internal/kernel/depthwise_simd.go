//go:build (amd64 || arm64) && !purego

package kernel

// windowArgs describes a run of output pixels whose windows have the same taps in the image.
type windowArgs struct {
	storeArgs
	pixels, channelBytes int
	in, weights          *float32 // at the first of those taps
	pixelStride          int      // of the input, from one window to the next
	taps                 [3]int   // taps[0] is 0 if there are none
	inSkip, weightSkip   [3]int   // added after each step of a loop over taps
	weightRow            int      // from one channel of a group to the next
}

func slide(op windowOp, p *DepthwiseArgs) {
	switch {
	case !useSIMD:
		slidePlain(op, p)
	case op == windowWeighted && p.suitsStrips():
		whole := p.Channels &^ (widestLanes() - 1)
		slideStrips(p, whole)
		if whole < p.Channels {
			rest := p.from(whole)
			slideWindows(op, &rest)
		}
	default:
		slideWindows(op, p)
	}
}

func slideWindows(op windowOp, p *DepthwiseArgs) {
	w := windowArgs{channelBytes: p.Channels * floatBytes, pixelStride: p.Stride[2] * p.Input.Strides[2] * floatBytes}
	w.weightRow = p.TapStride * floatBytes
	w.bias, w.outStride, w.residualStride = element(p.Bias, 0), p.Output.Strides[2]*floatBytes, p.Residual.Strides[2]*floatBytes
	activation := w.fuse(p.Activation)
	interior := inside(-p.PadBefore[2], p.Stride[2], p.Out[2], p.In[2]-(p.Kernel[2]-1)*p.Dilation[2])
	longest := max(4, 16*burst/max(p.weightRows(), 1)/p.Channels&^3)
	for out := (pixel{}); out.image < p.Batch; p.advance(&out, w.pixels) {
		w.pixels = 1
		if x := out.at[2]; x >= interior.first && x < interior.end {
			w.pixels = min(longest, interior.end-x)
		}
		result := p.Output.from(out)
		w.out, w.residual = &result[0], element(p.Residual.from(out), 0)
		w.findTaps(p, out)
		switch {
		case op == windowSum:
			sumPoolSIMD(&w)
		case op == windowMax:
			maxPoolSIMD(&w)
		case p.Group == 4:
			groupsOf4SIMD(&w)
		case p.Group == 8:
			groupsOf8SIMD(&w)
		default:
			depthwiseSIMD(&w)
		}
		activateRows(activation, result, w.pixels, p.Channels, p.Output.Strides[2])
		tick(p.Ticker, w.taps[0]*w.taps[1]*w.taps[2], w.pixels*p.Channels)
	}
}

func (w *windowArgs) findTaps(p *DepthwiseArgs, out pixel) {
	in, weights := out.image*p.Input.BatchStride, 0
	weightStep, inCovered, weightsCovered := max(p.Group, 1)*p.TapStride, 0, 0
	for d := 2; d >= 0; d-- {
		taps := p.tapsInside(d, out.at[d])
		n, inStep := taps.size(), p.Dilation[d]*p.Input.Strides[d]
		if n == 0 {
			w.taps[0] = 0
			return
		}
		in += p.position(d, out.at[d], taps.first) * p.Input.Strides[d]
		weights += taps.first * weightStep
		w.taps[d], w.inSkip[d], w.weightSkip[d] = n, (inStep-inCovered)*floatBytes, (weightStep-weightsCovered)*floatBytes
		inCovered, weightsCovered = n*inStep, n*weightStep
		weightStep *= p.Kernel[d]
	}
	w.in, w.weights = &p.Input.Data[in], element(p.Weights, weights)
}
