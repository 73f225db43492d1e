//go:build (amd64 || arm64) && !purego

package kernel

// longestStrip is the most outputs that depthwiseStripSIMD takes at a time.
const longestStrip = 8

// stripArgs describes whole vectors of channels of a few outputs in a row of a depthwise convolution.
type stripArgs struct {
	storeArgs
	pixels, channelBytes int
	width, stride, rows  int // rows counts those of the filter that meet the image, at least one
	// The strip's first column of input, which may be padding, is start bytes from in.
	// Column i is read if bit i of columns is set.
	in, weights                       *float32
	start, columns                    int
	pixelStride, rowStride, tapStride int
}

// tallestStripFilter leaves filters that may take long to slideWindows, which counts its steps.
const tallestStripFilter = 64

// suitsStrips reports whether the filters are of a common size, and every row of outputs meets the image.
func (p *DepthwiseArgs) suitsStrips() bool {
	width := p.Kernel[2]
	return p.Group <= 1 && p.Channels >= widestLanes() && p.Out[2] > longestStrip/2 && p.In[2] > 0 &&
		(width == 3 || width == 5 || width == 7) && p.Stride[2] <= 2 && p.Dilation[2] == 1 &&
		p.Kernel[1] <= tallestStripFilter && p.Kernel[0] == 1 && p.Out[0] == 1 && p.In[0] > 0 && p.PadBefore[0] == 0 && p.Dilation[1] == 1 &&
		p.tapsInside(1, 0).size() > 0 && p.tapsInside(1, p.Out[1]-1).size() > 0
}

// slideStrips computes the first so many channels, which fill whole vectors.
func slideStrips(p *DepthwiseArgs, channels int) {
	s := stripArgs{
		channelBytes: channels * floatBytes, width: p.Kernel[2], stride: p.Stride[2],
		pixelStride: p.Input.Strides[2] * floatBytes, rowStride: p.Input.Strides[1] * floatBytes, tapStride: p.TapStride * floatBytes,
	}
	s.bias, s.outStride, s.residualStride = element(p.Bias, 0), p.Output.Strides[2]*floatBytes, p.Residual.Strides[2]*floatBytes
	activation, longest := s.fuse(p.Activation), evenShare(p.Out[2], longestStrip)
	for out := (pixel{}); out.image < p.Batch; p.advance(&out, p.Out[2]) {
		taps := p.tapsInside(1, out.at[1])
		s.rows, s.weights = taps.size(), &p.Weights[taps.first*s.width*p.TapStride]
		s.in = &p.Input.from(pixel{out.image, [3]int{0, p.position(1, out.at[1], taps.first), 0}})[0]
		result, residual := p.Output.from(out), p.Residual.from(out)
		for x := 0; x < p.Out[2]; x += longest {
			first := p.position(2, x, 0)
			s.pixels, s.start = min(longest, p.Out[2]-x), first*s.pixelStride
			s.columns = lowBits(p.In[2]-first) &^ lowBits(-first)
			s.out, s.residual = &result[x*p.Output.Strides[2]], element(residual, x*p.Residual.Strides[2])
			depthwiseStripSIMD(&s)
			activateRows(activation, result[x*p.Output.Strides[2]:], s.pixels, channels, p.Output.Strides[2])
		}
	}
}

// lowBits sets the lowest n of 32 bits.
func lowBits(n int) int { return 1<<min(max(n, 0), 32) - 1 }

// from narrows the arguments to the channels from one on.
func (p DepthwiseArgs) from(channel int) DepthwiseArgs {
	p.Channels -= channel
	for _, data := range [...]*[]float32{&p.Input.Data, &p.Output.Data, &p.Residual.Data, &p.Weights, &p.Bias} {
		if *data != nil {
			*data = (*data)[channel:]
		}
	}
	return p
}
