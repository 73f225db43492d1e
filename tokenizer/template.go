package tokenizer

import (
	"encoding/json"
	"slices"

	"github.com/pkg/errors"
)

// A template lays out one or two encoded texts among special tokens.
type template []slot

type slot struct {
	// text is 0 or 1 for the place of a text, and noText for that of some ids.
	text   int
	ids    []int64
	typeID int64
}

const noText = -1

// templates has no pair if the file gives none.
type templates struct{ single, pair template }

var plainTemplates = templates{template{{text: 0}}, template{{text: 0}, {text: 1, typeID: 1}}}

func (t template) bare() template {
	return slices.DeleteFunc(slices.Clone(t), func(s slot) bool { return s.text == noText })
}

func (t template) specialCount() (count int) {
	for _, s := range t {
		count += len(s.ids)
	}
	return count
}

func (t template) fill(texts [2][]int64) (ids, types []int64) {
	ids = make([]int64, 0, len(texts[0])+len(texts[1])+t.specialCount())
	for _, s := range t {
		if s.text != noText {
			s.ids = texts[s.text]
		}
		ids = append(ids, s.ids...)
		types = append(types, slices.Repeat([]int64{s.typeID}, len(s.ids))...)
	}
	return ids, types
}

// truncate leaves the shorter text up to half of the room, and the longer the rest.
func truncate(texts [2][]int64, room int) [2][]int64 {
	shorter, longer := &texts[0], &texts[1]
	if len(*shorter) > len(*longer) {
		shorter, longer = longer, shorter
	}
	*shorter = (*shorter)[:min(len(*shorter), room/2)]
	*longer = (*longer)[:min(len(*longer), room-len(*shorter))]
	return texts
}

func readTemplates(data json.RawMessage) (templates, error) {
	return readComponent("post_processor", data, plainTemplates, map[string]reader[templates]{
		"BertProcessing":     withSettings(newBertTemplates),
		"ByteLevel":          fixed(plainTemplates), // it changes only offsets
		"RobertaProcessing":  withSettings(newRobertaTemplates),
		"Sequence":           withSettings(newTemplateSequence),
		"TemplateProcessing": withSettings(newTemplates),
	})
}

func newTemplateSequence(settings sequenceFile) (templates, error) {
	list, err := readEach(settings, readTemplates)
	if err != nil {
		return templates{}, err
	}
	isPlain := func(t templates) bool { return &t.single[0] == &plainTemplates.single[0] }
	switch list = slices.DeleteFunc(list, isPlain); len(list) {
	case 0:
		return plainTemplates, nil
	case 1:
		return list[0], nil
	}
	return templates{}, errors.New("more than one template is not supported")
}

// A markerFile is a token and its id.
type markerFile struct{ id int64 }

func (m *markerFile) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{new(string), &m.id})
}

func (m *markerFile) slot(typeID int64) slot { return slot{noText, []int64{m.id}, typeID} }

type markersFile struct{ Cls, Sep *markerFile }

// templates takes the number of separators between two texts, and the type of the second.
func (f markersFile) templates(separators int, secondType int64) (templates, error) {
	if f.Cls == nil || f.Sep == nil {
		return templates{}, errors.New(`it needs "cls" and "sep"`)
	}
	opening, separator := template{f.Cls.slot(0), {text: 0}}, template{f.Sep.slot(0)}
	second := template{{text: 1, typeID: secondType}, f.Sep.slot(secondType)}
	return templates{slices.Concat(opening, separator), slices.Concat(opening, slices.Repeat(separator, separators), second)}, nil
}

func newBertTemplates(f markersFile) (templates, error)    { return f.templates(1, 1) }
func newRobertaTemplates(f markersFile) (templates, error) { return f.templates(2, 0) }

type templatesFile struct {
	Single, Pair  []slotFile
	SpecialTokens map[string]struct{ IDs []int64 } `json:"special_tokens"`
}

// A slotFile has one of its fields.
type slotFile struct {
	Sequence, SpecialToken *struct {
		ID     string
		TypeID int64 `json:"type_id"`
	}
}

func newTemplates(f templatesFile) (t templates, err error) {
	if len(f.Single) == 0 {
		return t, errors.New(`it has no "single"`)
	}
	if t.single, err = f.resolve(f.Single, "A"); err != nil {
		return t, err
	}
	t.pair, err = f.resolve(f.Pair, "A", "B")
	return t, err
}

func (f templatesFile) resolve(slots []slotFile, texts ...string) (t template, err error) {
	if len(slots) > mostParts {
		return nil, errors.Errorf("it has more than %d parts", mostParts)
	}
	for _, s := range slots {
		switch {
		case s.SpecialToken != nil:
			special, ok := f.SpecialTokens[s.SpecialToken.ID]
			if !ok {
				return nil, errors.Errorf("%q is not among its special_tokens", s.SpecialToken.ID)
			}
			t = append(t, slot{noText, special.IDs, s.SpecialToken.TypeID})
		case s.Sequence != nil && slices.Contains(texts, s.Sequence.ID):
			t = append(t, slot{text: slices.Index(texts, s.Sequence.ID), typeID: s.Sequence.TypeID})
		default:
			return nil, errors.Errorf("a part is neither a special token nor one of the texts %q", texts)
		}
	}
	return t, nil
}
