package builtin

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

func init() {
	registerMetered(runEncoder)
	registerMetered(runOneHotEncoder)
	registerMetered(runCastMap)
	registerMetered(runZipMap)
	register(newDictVectorizer)
}

// hostRows returns the sizes of a matrix, or of a vector as one row.
func hostRows(x *tensor.Tensor) (rows, columns int) {
	if shape := x.Shape(); len(shape) == 2 {
		return shape[0], shape[1]
	}
	return 1, x.Len()
}

// keyPositions returns the position of each key of a vocabulary, which for a repeated key is that of the last.
func keyPositions(v ops.Vocabulary) []int {
	positions := make([]int, v.Keys.Len())
	v.Find(positions, v.Keys)
	return positions
}

// findInVocabulary returns the position among some keys, or -1, of each element of x.
func findInVocabulary(m *meter, v ops.Vocabulary, x *tensor.Tensor) []int {
	positions := makeMetered[int](m, x.Len())
	if x.DType() == tensor.String {
		for i, text := range m.texts(x) {
			positions[i] = v.FindText(text)
		}
		return positions
	}
	for first, block := range m.blocks(x) {
		v.Find(positions[first:], block)
	}
	return positions
}

// lookUp returns the values at some positions. A negative one gives the element of otherwise, or zero if that is nil.
func lookUp(m *meter, values, otherwise *tensor.Tensor, positions []int, shape ...int) *tensor.Tensor {
	result, size := m.zeros(values.DType(), shape...), values.DType().Size()
	var texts []string
	if size == 0 {
		texts, _ = tensor.Data[string](result)
	}
	for i, position := range positions {
		m.Tick(1)
		source := values
		if position < 0 {
			source, position = otherwise, 0
		}
		switch {
		case source == nil:
		case size == 0:
			from, _ := tensor.Data[string](source)
			texts[i] = from[position]
		default:
			copy(result.Bytes()[i*size:][:size], source.Bytes()[position*size:])
		}
	}
	return result
}

// noPositions returns positions for which lookUp finds nothing.
func noPositions(m *meter, count int) []int {
	positions := makeMetered[int](m, count)
	for i := range positions {
		m.Tick(1)
		positions[i] = -1
	}
	return positions
}

func runEncoder(m *meter, op *ops.Encoder) error {
	x := m.input(0)
	e, err := op.For(x.DType())
	if err == nil {
		m.Out[0] = lookUp(m, e.Values, e.Default, findInVocabulary(m, e.Vocabulary, x), x.Shape()...)
	}
	return err
}

func runOneHotEncoder(m *meter, op *ops.OneHotEncoder) error {
	x, width := m.input(0), op.Categories.Keys.Len()
	hot, result := newMetered[float32](m, append(slices.Clip(x.Shape()), width)...)
	for i, category := range findInVocabulary(m, op.Categories, x) {
		m.Tick(width)
		if category >= 0 {
			hot[i*width+category] = 1
		} else if !op.Zeros {
			return errors.Errorf("element %d of the input is in no category", i)
		}
	}
	m.Out[0] = result
	return nil
}

func newDictVectorizer(op *ops.DictVectorizer) opx.Opx {
	lastAlike := keyPositions(op.Vocabulary)
	return meteredFallback(func(m *meter) error {
		x, entries := m.In[0].(tensor.Map), noPositions(m, len(lastAlike))
		for entry, column := range findInVocabulary(m, op.Vocabulary, x.Keys) {
			if column >= 0 {
				entries[column] = entry
			}
		}
		for column, last := range lastAlike {
			entries[column] = entries[last]
		}
		m.Out[0] = lookUp(m, x.Values, nil, entries, 1, len(entries))
		return nil
	})
}

func runZipMap(m *meter, op *ops.ZipMap) error {
	x := m.input(0)
	rows, columns := hostRows(x)
	// A map is two tensors, whose descriptions outweigh a few columns.
	const mapBytes = 224
	m.charge(mapBytes+columns*(elementBytes(op.Keys.DType())+x.DType().Size()), rows)
	values, err := tensor.Data[float32](x.Clone())
	if err != nil {
		return err
	}
	maps := makeMetered[tensor.Value](m, rows)
	for i := range maps {
		m.Tick(mapBytes + columns)
		first, end := i*columns, (i+1)*columns
		// The caller owns each map, and may change its keys.
		maps[i] = tensor.Map{Keys: op.Keys.Clone(), Values: tensor.Vector(values[first:end:end]...)}
	}
	m.Out[0] = tensor.Sequence(maps)
	return nil
}

func runCastMap(m *meter, op *ops.CastMap) error {
	x := m.In[0].(tensor.Map)
	keys, err := tensor.Data[int64](x.Keys)
	if err != nil {
		return err
	}
	values := x.Values
	if from := values.DType(); from != op.To {
		if from != tensor.Float32 && from != tensor.String {
			return errors.Errorf("the map has values of type %v, but must have float32 or string", from)
		}
		values = castOffTiles(m, values, &ops.Cast{To: op.To})
	}
	if !op.Sparse {
		m.Out[0] = lookUp(m, values, nil, ascendingOrder(m, keys), 1, len(keys))
		return nil
	}
	entries := noPositions(m, op.Width)
	for entry, key := range keys {
		m.Tick(1)
		if key < 0 || key >= int64(op.Width) {
			return errors.Errorf("the map has the key %d, but max_map is %d", key, op.Width)
		}
		entries[key] = entry
	}
	m.Out[0] = lookUp(m, values, nil, entries, 1, op.Width)
	return nil
}

// ascendingOrder returns the positions of some keys, from the least key to the greatest.
func ascendingOrder(m *meter, keys []int64) []int {
	order := makeMetered[int](m, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		m.Tick(1)
		return cmp.Compare(keys[i], keys[j])
	})
	return order
}
