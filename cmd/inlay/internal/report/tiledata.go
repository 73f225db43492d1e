package report

import (
	"bytes"
	"compress/gzip"
	"encoding/json"

	"github.com/inlay/inlay"
)

// tileData is what the page knows of single tiles.
type tileData struct {
	// Memory has a number for each tile, under each kind of memory.
	Memory map[string][]int `json:"memory"`
	// Computing has the tiles that run a vertex in each step.
	Computing []runs `json:"computing"`
	// Contents is a list of holdings, as gzipped JSON.
	Contents []byte `json:"contents"`
}

// A holding is the bytes that tiles hold of one allocation.
type holding struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	Runs runs   `json:"runs"`
}

// runs gives a value to some tiles. It has three numbers for each run: the tiles skipped before it, its tiles, and their value.
type runs struct {
	numbers []int
	end     int
}

// add takes the tiles in order.
func (r *runs) add(tile, value int) {
	if n := len(r.numbers); n > 0 && tile == r.end && r.numbers[n-1] == value {
		r.numbers[n-2]++
	} else {
		r.numbers = append(r.numbers, tile-r.end, 1, value)
	}
	r.end = tile + 1
}

func (r runs) MarshalJSON() ([]byte, error) { return json.Marshal(append([]int{}, r.numbers...)) }

func newTileData(p *inlay.Profile) (*tileData, error) {
	data := &tileData{Memory: map[string][]int{}, Computing: make([]runs, len(p.Steps))}
	for _, m := range p.Memory {
		for _, part := range memoryParts(m) {
			data.Memory[part.kind] = append(data.Memory[part.kind], part.bytes)
		}
	}
	for step := range p.Steps {
		for _, tile := range p.TilesOf(step) {
			data.Computing[step].add(tile, 1)
		}
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := json.NewEncoder(packer).Encode(holdings(p)); err != nil {
		return nil, err
	}
	err := packer.Close()
	data.Contents = packed.Bytes()
	return data, err
}

func holdings(p *inlay.Profile) []holding {
	list, position := []holding{}, map[inlay.Allocation]int{}
	for tile := range p.Memory {
		for _, a := range p.Contents(tile) {
			key := inlay.Allocation{Name: a.Name, Kind: a.Kind}
			i, seen := position[key]
			if !seen {
				i, position[key] = len(list), len(list)
				list = append(list, holding{Name: a.Name, Kind: a.Kind})
			}
			list[i].Runs.add(tile, a.Bytes)
		}
	}
	return list
}
