package lowering

// A table has a known for each value of a graph. It is a trie that shares what it has not
// changed with the table that it was forked from, so a segment costs what it touches.
type table struct {
	root *trieNode
	// shift is that of the root's digit in a value's number.
	shift int
	// owner marks the nodes that this table may change.
	owner *byte
}

const (
	digitBits = 5
	fanOut    = 1 << digitBits
)

type trieNode struct {
	owner    *byte
	children []*trieNode
	entries  []known
}

func newTable(values int) table {
	t := table{owner: new(byte)}
	for values > fanOut<<t.shift {
		t.shift += digitBits
	}
	return t
}

// fork returns a table with the same entries. The original must not be used again but to fork it.
func (t table) fork() table {
	t.owner = new(byte)
	return t
}

// at returns an entry, which may be changed.
func (t *table) at(id int) *known {
	link := &t.root
	for shift := t.shift; shift > 0; shift -= digitBits {
		link = &t.own(link, false).children[id>>shift%fanOut]
	}
	return &t.own(link, true).entries[id%fanOut]
}

func (t *table) own(link **trieNode, leaf bool) *trieNode {
	shared := *link
	if shared != nil && shared.owner == t.owner {
		return shared
	}
	n := &trieNode{owner: t.owner}
	if leaf {
		n.entries = make([]known, fanOut)
	} else {
		n.children = make([]*trieNode, fanOut)
	}
	if shared != nil {
		copy(n.entries, shared.entries)
		copy(n.children, shared.children)
	}
	*link = n
	return n
}
