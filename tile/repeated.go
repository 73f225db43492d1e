package tile

import "slices"

// Repeated returns new temporary variables, viewed and mapped as those that create returns. create is called
// only the first time that g sees the key, which must be comparable, so equal layers are laid out once.
func (g *Graph) Repeated(name string, key any, create func() *Tensor) *Tensor {
	model := g.models[key]
	if model == nil {
		model = create()
		if g.models == nil {
			g.models = map[any]*Tensor{}
		}
		g.models[key] = model
	}
	t := &Tensor{dtype: model.dtype, shape: model.shape, parts: slices.Clone(model.parts)}
	twins := map[*Variable]*Variable{}
	for i, p := range model.parts {
		if twins[p.variable] == nil {
			g.grow(stepBytes)
			twin := newVariable(g.variableName(name), p.variable.size, p.variable.elemSize)
			twin.chip, twin.mapping, twin.sharesMapping = g.chip, p.variable.Mapping(), true
			twins[p.variable] = twin
		}
		t.parts[i].variable = twins[p.variable]
	}
	return t
}
