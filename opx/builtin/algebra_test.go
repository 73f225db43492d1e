package builtin_test

import (
	"strings"

	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// summedEinsum tests an equation against the sum that its explicit form, without ellipses, spells out.
func summedEinsum(dtype tensor.DType, equation, explicit string) opxtest.Case {
	sizes := map[rune]int{'a': 2, 'b': 3, 'i': 4, 'j': 5, 'k': 6, 'Z': 2, '1': 1, 'e': 0}
	each := func(term string, values map[rune]int) (list []int) {
		for _, label := range term {
			list = append(list, values[label])
		}
		return list
	}
	left, right, _ := strings.Cut(explicit, "->")
	c, terms := opxtest.Case{Op: "Einsum", Name: equation, Attrs: onnx.Attributes{"equation": equation}}, strings.Split(left, ",")
	var readers []func(...int) float64
	for i, term := range terms {
		x := o.Random(uint64(i), dtype, each(term, sizes)...)
		c.In, readers = append(c.In, x), append(readers, o.Reader(x))
	}
	index := map[rune]int{}
	var sum func(labels string) float64
	sum = func(labels string) (total float64) {
		if labels == "" {
			total = 1
			for i, read := range readers {
				total *= read(each(terms[i], index)...)
			}
			return total
		}
		label, rest := rune(labels[0]), strings.ReplaceAll(labels, labels[:1], "")
		if strings.ContainsRune(right+",", label) {
			return sum(rest)
		}
		for index[label] = 0; index[label] < sizes[label]; index[label]++ {
			total += sum(rest)
		}
		return total
	}
	c.Want = o.Values(o.Tabulate(dtype, each(right, sizes), func(at []int) float64 {
		for d, label := range right {
			index[label] = at[d]
		}
		return sum(left)
	}))
	return c
}

var _ = addFamily(func() []opxtest.Case {
	matrix := o.Ramp(tensor.Float32, 2, 3)
	refused := func(equation, err string) opxtest.Case {
		return opxtest.Case{Op: "Einsum", Name: equation, Attrs: onnx.Attributes{"equation": equation}, In: o.Values(matrix), Err: err}
	}
	cases := []opxtest.Case{
		summedEinsum(tensor.Float32, "kZ, i k", "kZ,ik->Zi"), summedEinsum(tensor.Float32, "...ij,...jk", "a1ij,bjk->abik"),
		summedEinsum(tensor.Float64, "i...i->i...", "iabi->iab"), summedEinsum(tensor.Int64, "ij,jk", "i1,jk->ik"),
		summedEinsum(tensor.Int16, "ij,kj", "ij,kj->ik"),
		refused("ii", "disagrees"), refused("ijk", "does not fit"), refused("ij,j", "2 terms"), refused("ij->k", "no input has it"), refused("i.j", "a term is letters"),
		{Op: "Det", In: o.Values(o.F32(o.Dims(2, 3, 3), 0, 2, 0, 1, 0, 0, 5, 6, 3, 1, 2, 3, 2, 4, 6, 0, 0, 1)), Want: o.Values(o.F32(o.Dims(2), -6, 0))},
		{Op: "Det", Name: "empty", In: o.Values(o.F32(o.Dims(0, 0))), Want: o.Values(o.F32(nil, 1))},
		{Op: "Det", Name: "oblong", In: o.Values(matrix), Err: "square"},
	}
	for _, equation := range []string{"abij,abkj->abik", "iii->", "i,j->ji", "ij,ab,jk,kb->ai", "aij,aj,ak->a", ",i->i", "ie,ej->ij", "ijj,ji->"} {
		cases = append(cases, summedEinsum(tensor.Float32, equation, equation))
	}
	return cases
})
