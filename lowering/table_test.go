package lowering

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestForkedTablesKeepTheirOwnEntries(t *testing.T) {
	for _, size := range []int{1, fanOut, fanOut + 1, fanOut * fanOut, 3*fanOut*fanOut + 5} {
		r := rand.New(rand.NewPCG(uint64(size), 0))
		tables, models := []table{newTable(size)}, [][]int{make([]int, size)}
		for range 20 {
			from := r.IntN(len(tables))
			forked, model := tables[from].fork(), slices.Clone(models[from])
			for _, id := range []int{0, size - 1, r.IntN(size), r.IntN(size)} {
				model[id] = r.Int()
				forked.at(id).slot = model[id]
			}
			tables, models = append(tables, forked), append(models, model)
		}
		for i, model := range models {
			reader, slots := tables[i].fork(), make([]int, size)
			for id := range slots {
				slots[id] = reader.at(id).slot
			}
			require.Equal(t, model, slots)
		}
	}
}
