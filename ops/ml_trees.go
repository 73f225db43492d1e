package ops

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/forest"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	defineML("TreeEnsemble", 1, parseTreeEnsemble)
	defineML("TreeEnsembleRegressor", 1, parseTreeRegressor)
	defineML("TreeEnsembleClassifier", 2, parseTreeClassifier)
}

// Trees is TreeEnsemble, or the older TreeEnsembleRegressor or TreeEnsembleClassifier.
type Trees struct {
	Name   string
	Forest *forest.Forest
	// Features is the least number that the input must have.
	Features int
	// WideThresholds says that the file gives them in more precision than float32.
	WideThresholds bool
	// Base is added to the scores. It has a value for each, one for all, or none.
	Base          []float64
	PostTransform string
	// Labels is nil but in a classifier.
	Labels *tensor.Tensor
	// Binary is set if the trees vote only for the first of two classes. Exporters
	// mean that score for the second class, and this says what the first then has.
	Binary BinaryScore
}

// BinaryScore is the meaning of the one score of two classes.
type BinaryScore string

const (
	// BinaryMargin gives the first class the negative.
	BinaryMargin BinaryScore = "margin"
	// BinaryProbability gives the first class the rest of 1.
	BinaryProbability BinaryScore = "probability"
)

func (op *Trees) Type() ir.OpType { return mlType(op.Name) }

// ClassLabels makes the op a [Labeller]. The vector is empty but in a classifier.
func (op *Trees) ClassLabels() *tensor.Tensor {
	if op.Labels == nil {
		return tensor.Vector[int64]()
	}
	return op.Labels
}

func (op *Trees) Infer(c *ir.Inference) error {
	x, types := c.In[0], featureTypes
	if op.Name == "TreeEnsemble" {
		types = infer.Floats
	}
	rows, features, err := featureMatrix(x, types)
	if err == nil && features.Less(ir.Int(op.Features)) {
		return errors.Errorf("the input has %v features, but the trees test feature %d", features, op.Features-1)
	}
	if op.Name == "TreeEnsemble" {
		c.SetTensor(0, x.DType, ir.Shape{rows, ir.Int(op.Forest.Targets)})
	} else {
		setPredictions(c, rows, op.Forest.Targets, op.Labels)
	}
	return err
}

// checked returns op once its forest is found sound.
func (op *Trees) checked(a *opdef.Attributes) *Trees {
	var err error
	if op.Forest.Targets < 1 {
		a.Fail("attribute \"n_targets\" is %d, but must be positive", op.Forest.Targets)
	} else if op.Features, err = op.Forest.Check(); err != nil {
		a.Fail("%v", err)
	}
	return op
}

// treeNumbers reads a list of numbers, which may be given in more precision as a tensor.
func treeNumbers(a *opdef.Attributes, name string) []float64 {
	return eitherVector(a, infer.Numbers, name, name+"_as_tensor").Float64s()
}

// treeColumn reads one field of each of some nodes or votes. It has that length even after a fault.
func treeColumn(a *opdef.Attributes, name string, length int) []int {
	values := a.Ints(name)
	checkListLength(a, name, len(values), length)
	if len(values) != length {
		return make([]int, length)
	}
	return values
}

// treeIndex checks a number that is to be kept in 32 bits.
func treeIndex(a *opdef.Attributes, what string, n int) int32 {
	if n < 0 || n >= math.MaxInt32 {
		a.Fail("there is no %s %d", what, n)
		return 0
	}
	return int32(n)
}

// treeEnum checks a number that stands for one of some choices.
func treeEnum(a *opdef.Attributes, name string, n, choices int) int {
	if n < 0 || n >= choices {
		a.Fail("attribute %q has %d, but must have 0 to %d", name, n, choices-1)
		return 0
	}
	return n
}

// parseBranches reads what all versions say of their nodes alike. It returns a function that makes the branch of one.
func parseBranches(a *opdef.Attributes, thresholds []float64) func(node int, test forest.Test) forest.Branch {
	const tracks = "nodes_missing_value_tracks_true"
	features, missing := treeColumn(a, "nodes_featureids", len(thresholds)), make([]int, len(thresholds))
	if len(a.Ints(tracks)) > 0 {
		missing = treeColumn(a, tracks, len(thresholds))
	}
	// Hit rates are a hint for speed, with no bearing on the result.
	treeNumbers(a, "nodes_hitrates")
	return func(node int, test forest.Test) forest.Branch {
		return forest.Branch{Threshold: thresholds[node], Feature: treeIndex(a, "feature", features[node]), Test: test, MissingIsTrue: missing[node] != 0}
	}
}

func parseTreeEnsemble(a *opdef.Attributes) *Trees {
	a.Require("tree_roots", "nodes_splits", "nodes_modes", "leaf_weights", "n_targets")
	numbered := func(name string, otherwise, choices int) int {
		return treeEnum(a, name, a.Int(name, otherwise), choices)
	}
	f := &forest.Forest{Targets: a.Int("n_targets", 1), Aggregate: forest.Aggregate(numbered("aggregate_function", int(forest.Sum), int(forest.Max)+1))}
	for _, root := range a.Ints("tree_roots") {
		f.Roots = append(f.Roots, forest.Ref(treeIndex(a, "branch", root)))
	}
	weights := eitherVector(a, infer.Floats, "leaf_weights").Float64s()
	for i, target := range treeColumn(a, "leaf_targetids", len(weights)) {
		f.Leaves = append(f.Leaves, []forest.Vote{{Target: target, Weight: weights[i]}})
	}
	modes, splits := eitherVector(a, infer.Integers, "nodes_modes").Int64s(), eitherVector(a, infer.Floats, "nodes_splits").Float64s()
	checkListLength(a, "nodes_modes", len(modes), len(splits))
	branch, ifTrue, ifFalse := parseBranches(a, splits), parseChildren(a, "true", len(splits)), parseChildren(a, "false", len(splits))
	for i := range min(len(modes), len(splits)) {
		b := branch(i, forest.Test(treeEnum(a, "nodes_modes", int(min(max(modes[i], math.MinInt32), math.MaxInt32)), int(forest.Member)+1)))
		b.True, b.False = ifTrue[i], ifFalse[i]
		f.Branches = append(f.Branches, b)
	}
	f.Sets = parseMemberships(a, f.Branches)
	return (&Trees{Name: "TreeEnsemble", Forest: f, PostTransform: postTransforms.Values[numbered("post_transform", 0, len(postTransforms.Values))]}).checked(a)
}

func parseChildren(a *opdef.Attributes, side string, count int) []forest.Ref {
	children, isLeaf := make([]forest.Ref, count), treeColumn(a, "nodes_"+side+"leafs", count)
	for i, id := range treeColumn(a, "nodes_"+side+"nodeids", count) {
		children[i] = forest.Ref(treeIndex(a, "node", id))
		if isLeaf[i] != 0 {
			children[i] = forest.Leaf(int(children[i]))
		}
	}
	return children
}

// parseMemberships deals out the sets, which NaN separates, to the branches that need one.
func parseMemberships(a *opdef.Attributes, branches []forest.Branch) map[forest.Ref][]float64 {
	sets, values := map[forest.Ref][]float64{}, eitherVector(a, infer.Floats, "membership_values").Float64s()
	for i, b := range branches {
		if b.Test != forest.Member {
			continue
		}
		if len(values) == 0 {
			a.Fail("attribute \"membership_values\" has no set for branch %d", i)
		}
		end := slices.IndexFunc(values, math.IsNaN)
		if end < 0 {
			end = len(values)
		}
		sort.Slice(values[:end], func(i, j int) bool { return cmp.Less(values[i], values[j]) })
		sets[forest.Ref(i)], values = values[:end], values[min(end+1, len(values)):]
	}
	if len(values) > 0 {
		a.Fail("attribute \"membership_values\" has more sets than there are branches to test them")
	}
	return sets
}

func parseTreeRegressor(a *opdef.Attributes) *Trees {
	a.Require("n_targets")
	op := parseNumberedTrees(a, "TreeEnsembleRegressor", "target", a.Int("n_targets", 1))
	if op.Forest.Targets == 1 {
		// For a classifier's decision_leaf and decision_path, skl2onnx writes a leaf's number once for each class, and means it once.
		for i, votes := range op.Forest.Leaves {
			if !slices.ContainsFunc(votes, func(v forest.Vote) bool { return v != votes[0] }) {
				op.Forest.Leaves[i] = votes[:min(len(votes), 1)]
			}
		}
	}
	aggregates := map[string]forest.Aggregate{"SUM": forest.Sum, "AVERAGE": forest.Average, "MIN": forest.Min, "MAX": forest.Max}
	op.Forest.Aggregate = aggregates[a.Choice("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX")]
	return op
}

func parseTreeClassifier(a *opdef.Attributes) *Trees {
	labels := requiredVector(a, labelTypes, "classlabels_int64s", "classlabels_strings")
	op := parseNumberedTrees(a, "TreeEnsembleClassifier", "class", labels.Len())
	op.Labels = labels
	if labels.Len() != 2 || slices.Contains(a.Ints("class_ids"), 1) {
		return op
	}
	op.Binary = BinaryMargin
	takesProbabilities := op.PostTransform == "NONE" || op.PostTransform == "PROBIT"
	if takesProbabilities && !slices.ContainsFunc(treeNumbers(a, "class_weights"), func(w float64) bool { return w < 0 }) {
		op.Binary = BinaryProbability
	}
	return op
}

// treeNodeID is how the older operators refer to a node.
type treeNodeID struct{ tree, node int }

func (id treeNodeID) compare(other treeNodeID) int {
	return cmp.Or(cmp.Compare(id.tree, other.tree), cmp.Compare(id.node, other.node))
}

// treeNodes finds nodes by their IDs, in less time and memory than a map would take.
type treeNodes struct {
	ids  []treeNodeID
	refs []forest.Ref
	// sorted has the positions of the nodes in the order of their IDs, and last is where in it one was last found.
	sorted []int32
	last   int
}

func newTreeNodes(a *opdef.Attributes, ids []treeNodeID) *treeNodes {
	nodes := &treeNodes{ids: ids, refs: make([]forest.Ref, len(ids)), sorted: make([]int32, len(ids))}
	for i := range ids {
		nodes.sorted[i] = int32(i)
	}
	sort.Slice(nodes.sorted, func(i, j int) bool { return ids[nodes.sorted[i]].compare(ids[nodes.sorted[j]]) < 0 })
	for i := 1; i < len(ids); i++ {
		if id := nodes.idAt(i); id == nodes.idAt(i-1) {
			a.Fail("tree %d has node %d twice", id.tree, id.node)
		}
	}
	return nodes
}

func (nodes *treeNodes) idAt(place int) treeNodeID { return nodes.ids[nodes.sorted[place]] }

func (nodes *treeNodes) find(a *opdef.Attributes, id treeNodeID) forest.Ref {
	// Most files number a tree's nodes without gaps, and ask for one tree's at a time.
	place, found := 0, false
	if len(nodes.ids) > 0 {
		place = nodes.last + id.node - nodes.idAt(nodes.last).node
		found = place >= 0 && place < len(nodes.ids) && nodes.idAt(place) == id
	}
	if !found {
		place, found = slices.BinarySearchFunc(nodes.sorted, id, func(i int32, id treeNodeID) int { return nodes.ids[i].compare(id) })
	}
	if !found {
		a.Fail("tree %d has no node %d", id.tree, id.node)
		return 0
	}
	nodes.last = place
	return nodes.refs[nodes.sorted[place]]
}

func treeNodeIDs(a *opdef.Attributes, prefix string, count int) []treeNodeID {
	ids, nodes := make([]treeNodeID, count), treeColumn(a, prefix+"_nodeids", count)
	for i, tree := range treeColumn(a, prefix+"_treeids", count) {
		ids[i] = treeNodeID{tree, nodes[i]}
	}
	return ids
}

// parseNumberedTrees reads the older form, whose attributes for votes have a prefix.
func parseNumberedTrees(a *opdef.Attributes, name, prefix string, targets int) *Trees {
	f := &forest.Forest{Targets: targets, Aggregate: forest.Sum}
	nodes, weights := parseNumberedNodes(a, f), treeNumbers(a, prefix+"_weights")
	voted := treeColumn(a, prefix+"_ids", len(weights))
	for i, id := range treeNodeIDs(a, prefix, len(weights)) {
		// No walk ends at a branch, so a vote there has no effect.
		if ref := nodes.find(a, id); ref < 0 {
			f.Leaves[^ref] = append(f.Leaves[^ref], forest.Vote{Target: voted[i], Weight: weights[i]})
		}
	}
	op := &Trees{Name: name, Forest: f, Base: treeNumbers(a, "base_values"), PostTransform: postTransforms.Read(a)}
	if given := vectorAttribute(a, "nodes_values_as_tensor"); given != nil {
		op.WideThresholds = given.DType() != tensor.Float32
	}
	checkListLength(a, "base_values", len(op.Base), 0, 1, targets)
	return op.checked(a)
}

// treeModes is in the order of [forest.Test].
var treeModes = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}

// parseNumberedNodes gives f its branches, its roots, and leaves without votes.
func parseNumberedNodes(a *opdef.Attributes, f *forest.Forest) *treeNodes {
	modes, thresholds := a.Texts("nodes_modes"), treeNumbers(a, "nodes_values")
	checkListLength(a, "nodes_values", len(thresholds), len(modes))
	if len(thresholds) != len(modes) {
		return &treeNodes{}
	}
	ids, branch := treeNodeIDs(a, "nodes", len(modes)), parseBranches(a, thresholds)
	nodes := newTreeNodes(a, ids)
	leaves := 0
	for _, mode := range modes {
		if mode == "LEAF" {
			leaves++
		}
	}
	f.Branches, f.Leaves = make([]forest.Branch, 0, len(ids)-leaves), make([][]forest.Vote, 0, leaves)
	for i := range ids {
		if test := slices.Index(treeModes, modes[i]); test >= 0 {
			nodes.refs[i], f.Branches = forest.Ref(len(f.Branches)), append(f.Branches, branch(i, forest.Test(test)))
			continue
		}
		if modes[i] != "LEAF" {
			a.Fail("attribute \"nodes_modes\" has %q, but must have \"LEAF\" or one of %q", modes[i], treeModes)
		}
		nodes.refs[i], f.Leaves = forest.Leaf(len(f.Leaves)), append(f.Leaves, nil)
	}
	ifTrue, ifFalse := treeColumn(a, "nodes_truenodeids", len(ids)), treeColumn(a, "nodes_falsenodeids", len(ids))
	for i, id := range ids {
		if ref := nodes.refs[i]; ref >= 0 {
			b := &f.Branches[ref]
			b.True, b.False = nodes.find(a, treeNodeID{id.tree, ifTrue[i]}), nodes.find(a, treeNodeID{id.tree, ifFalse[i]})
		}
	}
	f.Roots = nodes.roots(f)
	return nodes
}

// roots returns the first node of each tree that has no parent. Pruning can leave others after it.
func (nodes *treeNodes) roots(f *forest.Forest) (roots []forest.Ref) {
	// Leaves have negative references, so theirs come first.
	isChild := make([]bool, len(f.Leaves)+len(f.Branches))
	for _, b := range f.Branches {
		isChild[len(f.Leaves)+int(b.True)], isChild[len(f.Leaves)+int(b.False)] = true, true
	}
	hasRoot := map[int]bool{}
	for i, ref := range nodes.refs {
		if tree := nodes.ids[i].tree; !isChild[len(f.Leaves)+int(ref)] && !hasRoot[tree] {
			hasRoot[tree], roots = true, append(roots, ref)
		}
	}
	return roots
}
