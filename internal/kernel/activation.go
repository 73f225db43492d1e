package kernel

// Activation is an elementwise function that a kernel applies to its results while
// they are in cache. Nil is the identity, and a [Clip] is applied in registers.
type Activation interface {
	// Apply sets dst to the function of src, which may be the same slice.
	Apply(dst, src []float32)
}

// Clip is min(max(x, Min), Max), and keeps NaN. Relu is a Clip to [0, +Inf].
type Clip struct{ Min, Max float32 }

// Apply implements [Activation].
func (c Clip) Apply(dst, src []float32) {
	mustMatch("dst", len(dst), len(src))
	clip(dst, src, c.Min, c.Max)
}

func clipPlain(dst, src []float32, low, high float32) {
	for i, x := range src {
		if x < low {
			x = low
		}
		if x > high {
			x = high
		}
		dst[i] = x
	}
}

// Epilogue finishes a product: result = Activation(alpha*sum + Bias + Residual).
type Epilogue struct {
	Bias []float32 // one for each column, or nil
	// Residual is a matrix shaped like the result, or nil. To accumulate, pass the output itself
	// with the same stride. It must not overlap the output in any other way.
	Residual       []float32
	ResidualStride int
	Activation     Activation
}

// finish stores up to a panel of sums in dst, which starts at the given row and column of the result.
func (e *Epilogue) finish(dst, sums []float32, row, column int) {
	for j, x := range sums {
		if e.Bias != nil {
			x += e.Bias[column+j]
		}
		if e.Residual != nil {
			x += e.Residual[row*e.ResidualStride+column+j]
		}
		dst[j] = x
	}
	if e.Activation != nil {
		e.Activation.Apply(dst[:len(sums)], dst[:len(sums)])
	}
}
