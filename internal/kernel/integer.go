package kernel

import (
	"unsafe"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// IntegerGemmArgs describes the sums (A-AZero)*(B-BZero), which are exact modulo 2^32.
type IntegerGemmArgs struct {
	// A is in the packing's LeftForm, and has a row for each window.
	A       Windows
	ASigned bool // as it was before it took that form, and as AZero is
	AZero   byte

	N int
	IntegerPacking
	B         []byte // packed panels
	Schedules []PanelSchedule
	BZero     []byte // has an entry for each column, or one for all, or none

	IntegerResult

	Scratch  []byte          // at least IntegerGemmScratch bytes, aligned to 8
	Progress ProductProgress // may be nil
}

// ProductProgress is told of the work of a product of codes as it goes, and may end it with a panic.
type ProductProgress interface{ Tick(steps int) }

// reportProducts counts the products of a panel, of some depth, with some rows.
func reportProducts(p ProductProgress, rows, depth int) {
	if p != nil {
		p.Tick(rows * depth)
	}
}

// IntegerTileRows is the rows that the integer product takes at a time.
const IntegerTileRows = 6

// rowBlock returns how many of m rows to sum before they are finished. A shallow product
// keeps its sums in the first-level cache, and a deep one fetches its weights seldom.
func (p *IntegerPacking) rowBlock(m int) int {
	const fewestRows, mostRows, stepsInCall = 96, 144, 64 << 10
	limit := min(max(2*p.steps(), fewestRows), mostRows, max(stepsInCall/p.steps(), 1))
	return intmath.RoundUp(evenShare(m, limit), IntegerTileRows)
}

const intBytes = int(unsafe.Sizeof(0))

func (p *IntegerPacking) centreBytes() int {
	if p.method != paired {
		return 0
	}
	return intmath.CeilDiv(p.steps(), shortestChunk) * p.stepBytes()
}

// IntegerGemmScratch returns the bytes of scratch that IntegerGemm needs for m rows.
func (p *IntegerPacking) IntegerGemmScratch(m int) int {
	return p.rowBlock(m)*(4*SumColumns+intBytes+4) + p.centreBytes() + p.steps()*intBytes
}

// carve takes n elements from the front of some scratch memory.
func carve[T any](scratch *[]byte, n int) []T {
	taken := raw.As[T](*scratch)[:n]
	*scratch = (*scratch)[len(raw.Bytes(taken)):]
	return taken
}

// integerPanelArgs describes the product of some rows with one panel.
type integerPanelArgs struct {
	// Quad s of row r starts at a[rows[r]+steps[s]].
	a           []byte
	rows, steps []int
	// secondGroup is added to that for the second half of the panel.
	secondGroup int
	b           []byte
	chunk       int
	corrections []correction
	// centres is room for what each chunk gives for a row of 128s.
	centres []byte
	// sums has SumColumns in a row. They lack the panel's shortfalls if A is signed or chunked.
	sums []int32

	// These serve dottedBlock, which takes two panels, and fetches so many bytes of the next two at each step.
	panelStride, prefetchStep int
	// requantizes has it store codes in the place of sums.
	requantizes bool
}

// IntegerGemm multiplies two matrices of 8-bit integers. The depth must not be zero.
func IntegerGemm(p *IntegerGemmArgs) {
	m, size := p.A.Count, p.LeftForm().Size()
	if m == 0 || p.N == 0 {
		return
	}
	mustMatch("the runs of A", len(p.A.Runs), p.Runs)
	if p.TwoGroups {
		extent(0).along(p.N, 1).mustFit("a panel of two groups", p.Width)
	}
	secondGroup := p.groupOffset(p.N - 1)
	p.A.mustHold((secondGroup + p.Run + p.Overread()) * size)
	extent(0).along(intmath.CeilDiv(p.N, p.Width), p.PanelBytes()).along(p.PanelBytes(), 1).mustFit("B", len(p.B))
	p.mustHold(m, p.N)

	var f finishArgs
	t, scratch, block := integerPanelArgs{a: p.A.Data, secondGroup: secondGroup}, p.Scratch, p.rowBlock(m)
	f.sums = carve[int32](&scratch, block*SumColumns)
	t.centres = carve[byte](&scratch, p.centreBytes())
	t.rows = carve[int](&scratch, block)
	t.steps = carve[int](&scratch, p.steps())[:0]
	for _, run := range p.A.Runs {
		for k := 0; k < p.Run; k += quad {
			t.steps = append(t.steps, run+k*size)
		}
	}
	if p.hasBZero() {
		f.rowSums = carve[int32](&scratch, block)
	}
	for row := 0; row < m; row += block {
		f.rows = min(block, m-row)
		t.rows = p.A.locate(t.rows[:f.rows], row)
		if f.rowSums != nil {
			p.sumRows(f.rowSums, t.rows, 0)
		}
		for column := 0; column < p.N; column += SumColumns {
			f.columns = min(SumColumns, p.N-column)
			if row == 0 || p.N > SumColumns {
				p.prepareColumns(&f, column)
			}
			p.place(&f, row, column)
			p.multiplyBlock(&t, &f, column)
			if !t.requantizes {
				p.finish(&f)
			}
		}
		p.activate(row, f.rows, p.N)
	}
}

// unsignedAZero is the zero point of A once that is unsigned.
func (p *IntegerGemmArgs) unsignedAZero() int32 { return int32(p.AZero ^ signFlip(p.ASigned)) }

// bZero returns a column's zero point among the stored values.
func (p *IntegerGemmArgs) bZero(column int) int32 {
	return int32(int8(entry(p.BZero, column) ^ signFlip(p.Unsigned)))
}

func (p *IntegerGemmArgs) hasBZero() bool {
	for column := range max(min(len(p.BZero), p.N), 1) {
		if p.bZero(column) != 0 {
			return true
		}
	}
	return false
}

// entry reads a list that has one entry for each column, or one for all, or none.
func entry[T any](list []T, column int) (x T) {
	switch len(list) {
	case 0:
		return x
	case 1:
		return list[0]
	}
	return list[column]
}

// sumRows adds up each of some rows of A less its zero point, from so far along the runs.
func (p *IntegerGemmArgs) sumRows(sums []int32, rows []int, offset int) {
	form := p.LeftForm()
	t := tapsArgs{in: p.A.Data[offset:], rows: rows, taps: p.A.Runs, sums: sums, channels: p.Run * form.Size(), flip: uint32(signFlip(form.Signed))}
	t.lastQuad = 1<<(8*(t.channels%quad)) - 1
	sumWindows(&t)
	for i := range rows {
		sums[i] -= int32(p.Runs*p.Run) * p.unsignedAZero()
	}
}

func sumWindowsPlain(t *tapsArgs) {
	for r, row := range t.rows {
		t.sums[r] = 0
		for _, tap := range t.taps {
			t.sums[r] += sumBytes(t.in[row+tap:][:t.channels], byte(t.flip))
		}
	}
}

func (p *IntegerGemmArgs) panel(i int) []byte { return p.B[i*p.PanelBytes():] }

func (p *IntegerGemmArgs) chunk(panel int) int {
	if p.A.Count < fewestChunkedRows {
		return 1
	}
	return p.Schedules[panel].chunk
}

func (p *IntegerGemmArgs) prepareColumns(f *finishArgs, column int) {
	p.prepare(f, column)
	aZero := p.unsignedAZero()
	for first, panel := 0, column/p.Width; first < f.columns; first, panel = first+p.Width, panel+1 {
		sums, shortfalls := p.totals(p.panel(panel))
		start := f.start[first:][:len(sums)]
		if p.chunk(panel) > 1 || p.LeftForm().Signed {
			for j, shortfall := range shortfalls[:len(sums)] {
				start[j] += shortfall - aZero*sums[j]
			}
		} else if aZero != 0 {
			for j, sum := range sums {
				start[j] -= aZero * sum
			}
		}
	}
	if f.rowSums != nil {
		p.prepareBZeros(f, column, 0)
	}
}

// prepareBZeros sets the zero points of the columns whose group has some offset, and clears the others.
func (p *IntegerGemmArgs) prepareBZeros(f *finishArgs, column, offset int) {
	clear(f.zero[:])
	for j := range f.columns {
		if p.groupOffset(j) == offset {
			f.zero[j] = p.bZero(column + j)
		}
	}
}

func (p *IntegerGemmArgs) multiplyPanels(t *integerPanelArgs, f *finishArgs, panel int) {
	if p.takesBlocks() {
		t.b, t.panelStride, t.requantizes = p.panel(panel), p.PanelBytes(), p.Quantizes && f.rowSums == nil
		t.prefetchStep = min(raw.CacheLine, intmath.CeilDiv(quad*SumColumns*IntegerTileRows, f.rows))
		dottedBlock(t, f)
		return
	}
	for first := 0; first < f.columns; first, panel = first+p.Width, panel+1 {
		t.b, t.chunk, t.corrections, t.sums = p.panel(panel), p.chunk(panel), p.Schedules[panel].corrections, f.sums[first:]
		integerPanel(t, &p.IntegerPacking)
	}
}

func (p *IntegerGemmArgs) multiplyBlock(t *integerPanelArgs, f *finishArgs, column int) {
	reportProducts(p.Progress, f.rows, p.Runs*p.Run*(SumColumns/Panel))
	p.multiplyPanels(t, f, column/p.Width)
	if f.rowSums == nil {
		return
	}
	subtractZeros(f)
	if t.secondGroup > 0 {
		p.sumRows(f.rowSums, t.rows, t.secondGroup)
		p.prepareBZeros(f, column, t.secondGroup)
		subtractZeros(f)
		p.prepareBZeros(f, column, 0)
	}
}

func integerPanelPlain(t *integerPanelArgs, p *IntegerPacking) {
	form := p.LeftForm()
	for r, row := range t.rows {
		sums := t.sums[r*SumColumns:][:p.Width]
		clear(sums)
		for s, step := range t.steps {
			x, weights := t.quadAt(row+step, form), raw.As[int8](t.b[s*p.stepBytes():][:p.stepBytes()])
			if t.secondGroup == 0 {
				addQuads(sums, &x, weights, form.Wide)
				continue
			}
			second, half := t.quadAt(row+step+t.secondGroup, form), p.Width/2
			addQuads(sums[:half], &x, weights, false)
			addQuads(sums[half:], &second, weights[half*quad:], false)
		}
		for _, c := range t.corrections {
			sums[c.column] += int32(c.weight) * int32(t.a[row+t.steps[c.step]+int(c.element)])
		}
	}
}

func (t *integerPanelArgs) quadAt(at int, form ByteForm) (x [quad]int32) {
	for k := range x {
		x[k] = int32(t.a[at+k*form.Size()] ^ signFlip(form.Signed))
		if form.Signed || t.chunk > 1 {
			x[k] -= 128
		}
	}
	return x
}

func addQuads(sums []int32, x *[quad]int32, step []int8, inHalves bool) {
	stride, second := quad, step[2:]
	if inHalves {
		stride, second = 2, step[len(step)/2:]
	}
	for j := range sums {
		at := j * stride
		sums[j] += x[0]*int32(step[at]) + x[1]*int32(step[at+1]) + x[2]*int32(second[at]) + x[3]*int32(second[at+1])
	}
}
