package chat

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

// A function describes an operation. The zero value is right for one that the library computes
// as Python does, in time and memory that are proportional to its operands.
type function struct {
	// positional and keywords are the arguments that a filter or method honours.
	positional int
	keywords   []string
	// implied has, for each count of arguments that the library cannot do with, the one to add.
	implied []string
	// shallow says that it does not look into its first operand's elements, and borrows that it allocates no result.
	shallow, borrows bool
	// prepare checks the operands, and may change them.
	prepare func(m *meter, operands []jinja.Value)
	// compute takes the library's place.
	compute func(m *meter, operands []jinja.Value) jinja.Value
}

// functions has every method and filter that a template may use, and the other operations that need an entry.
// Nothing changes a list or a dictionary, as in the sandbox of transformers.
var functions = map[string]function{
	"set":    {shallow: true, borrows: true},
	"is":     {shallow: true},
	"item":   {shallow: true, borrows: true, prepare: checkItem},
	"unpack": {shallow: true, borrows: true, prepare: checkUnpacking},
	"slice":  {shallow: true, prepare: resolveBounds},
	"for":    {borrows: true, prepare: spread},
	"print":  {borrows: true, prepare: preparePrint},
	"call":   {prepare: checkCall},
	"~":      {prepare: toText},
	"+":      {prepare: checkSum},
	"-":      {prepare: checkNumbers},
	"/":      {prepare: checkNumbers},
	"*":      {prepare: checkProduct},
	"//":     {prepare: floorDividend},
	"%":      {prepare: prepareRemainder},

	".count": {positional: 1}, ".cycle": {positional: mostTokensInTag}, ".get": {positional: 2, borrows: true},
	".items": {}, ".keys": {}, ".values": {}, ".lower": {}, ".upper": {},
	".replace":    {positional: 3, prepare: checkReplace},
	".strip":      {positional: 1, compute: stripper(strings.TrimFunc)},
	".lstrip":     {positional: 1, compute: stripper(strings.TrimLeftFunc)},
	".rstrip":     {positional: 1, compute: stripper(strings.TrimRightFunc)},
	".startswith": {positional: 1, compute: matcher(strings.HasPrefix)},
	".endswith":   {positional: 1, compute: matcher(strings.HasSuffix)},
	".capitalize": {compute: capitalize},
	".title":      {compute: title},
	".find":       {positional: 1, compute: find},
	".split":      {positional: 2, compute: split},

	"|abs": {}, "|int": {}, "|float": {}, "|items": {}, "|dictsort": {}, "|reverse": {}, "|safe": {}, "|unique": {},
	"|min": {prepare: checkListOfNumbers}, "|max": {prepare: checkListOfNumbers},
	"|length": {shallow: true}, "|count": {shallow: true},
	"|string": {prepare: toText}, "|lower": {prepare: toText}, "|upper": {prepare: toText}, "|capitalize": {prepare: toText},
	"|first": {borrows: true, prepare: spread}, "|last": {borrows: true, prepare: spread}, "|list": {prepare: spread},
	"|default": {positional: 2, keywords: []string{"boolean"}, borrows: true},
	"|d":       {positional: 2, keywords: []string{"boolean"}, borrows: true},
	"|trim":    {positional: 1, prepare: toText, compute: stripper(strings.TrimFunc)},
	"|replace": {positional: 3, prepare: checkReplace},
	"|join":    {positional: 1, prepare: checkJoin},
	"|indent":  {positional: 2, prepare: checkIndent},
	"|tojson":  {keywords: []string{"ensure_ascii"}, prepare: checkToJSON},
	"|map":     {keywords: []string{"attribute", "default"}, prepare: checkMap},
	"|select":  {positional: 2, implied: []string{"''"}, prepare: checkSelection},
	"|reject":  {positional: 2, implied: []string{"''"}, prepare: checkSelection},

	"|selectattr": {positional: 3, implied: []string{"''", "'truthy'"}, prepare: checkSelection},
	"|rejectattr": {positional: 3, implied: []string{"''", "'truthy'"}, prepare: checkSelection},
}

func text(v jinja.Value) string {
	if !v.IsString() {
		failf("a string is needed, not %.40s", v)
	}
	return v.AsString()
}

// integer takes only those that fit an int with room to spare, so that the library's loops cannot overflow.
func integer(v jinja.Value) int {
	if !v.IsInt() {
		failf("an integer is needed, not %.40s", v)
	}
	return int(min(max(v.AsInt(), math.MinInt32/2), math.MaxInt32/2))
}

func given(operands []jinja.Value, index int) bool {
	return index < len(operands) && !operands[index].IsNone()
}

func toText(_ *meter, operands []jinja.Value) {
	for i, v := range operands {
		switch {
		case v.IsUndefined():
			operands[i] = jinja.NewString("")
		case v.IsNone() || v.IsBool() || v.IsInt():
			operands[i] = jinja.NewString(v.String())
		case v.IsFloat():
			operands[i] = jinja.NewString(formatFloat(v.AsFloat()))
		case !v.IsString():
			failf("printing %.40s is not supported, only strings, numbers, booleans and none", v)
		}
	}
}

// checkItem keeps the library from reading a name as an index.
func checkItem(_ *meter, operands []jinja.Value) {
	if operands[0].IsUndefined() {
		failf("it takes a part of something that is undefined")
	}
	if len(operands) > 1 && !operands[0].IsDict() && !operands[1].IsInt() {
		operands[0] = jinja.None()
	}
}

// newDict stands for dict and namespace. The library's ignore a dictionary to start from, and order keywords at random.
func newDict(args []jinja.Value, keywords map[string]jinja.Value) (jinja.Value, error) {
	result := jinja.NewDict()
	for _, arg := range args {
		if !arg.IsDict() {
			failf("a dictionary is needed, not %.40s", arg)
		}
		for _, key := range arg.AsDict().Keys {
			result.AsDict().Set(key, arg.AsDict().Data[key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keywords)) {
		result.AsDict().Set(key, keywords[key])
	}
	return result, nil
}

func preparePrint(m *meter, operands []jinja.Value) {
	toText(m, operands)
	m.spend(printCost * float64(len(text(operands[0]))))
}

// spread makes a list of what Python would iterate over.
func spread(m *meter, operands []jinja.Value) {
	switch v := operands[0]; {
	case v.IsString():
		m.fit(slotBytes * float64(utf8.RuneCountInString(v.AsString())))
		operands[0] = jinja.FromGoValue(strings.Split(v.AsString(), ""))
	case v.IsDict():
		operands[0] = jinja.FromGoValue(v.AsDict().Keys)
	case v.IsUndefined():
		operands[0] = jinja.NewList(nil)
	case !v.IsList():
		failf("%.40s is not iterable", v)
	}
	m.spend(slotBytes * float64(operands[0].AsList().Len()))
}

func checkUnpacking(_ *meter, operands []jinja.Value) {
	if count := integer(operands[2]); !operands[0].IsList() || operands[0].AsList().Len() != count {
		failf("%d values are needed to unpack", count)
	}
}

// resolveBounds gives a slice bounds that lie within its operand, or for a negative step just before it.
func resolveBounds(_ *meter, operands []jinja.Value) {
	var length int
	switch v := operands[0]; {
	case v.IsList():
		length = v.AsList().Len()
	case v.IsString():
		length = utf8.RuneCountInString(v.AsString())
	}
	step := 1
	if given(operands, 3) {
		step = integer(operands[3])
	}
	// The library adds the length to a negative bound, so this stands for -1.
	beforeFirst := -length - 1
	lowest, highest, bounds := 0, length, []int{0, length}
	if step < 0 {
		lowest, highest, bounds = beforeFirst, length-1, []int{length - 1, beforeFirst}
	}
	for i, bound := range bounds {
		if given(operands, i+1) {
			bound = min(integer(operands[i+1]), highest)
		}
		if bound < -length {
			bound = lowest
		}
		operands[i+1] = jinja.NewInt(int64(bound))
	}
	operands[3] = jinja.NewInt(int64(step))
}

// datePattern has the directives that the library knows, with nothing between them that Go's layouts would change.
var datePattern = regexp.MustCompile(`^(%[YmdHMSBbAapI]([ ,./:-]+|$))*$`)

func checkCall(m *meter, operands []jinja.Value) {
	if !operands[0].IsCallable() {
		failf("%.40s cannot be called", operands[0])
	}
	switch args := operands[1:]; operands[0].AsCallable().Name {
	case "range":
		bounds := []float64{0, 0, 1}
		for i, arg := range args[:min(len(args), 3)] {
			args[i] = jinja.NewInt(int64(integer(arg)))
			bounds[i] = float64(integer(arg))
		}
		m.fit(slotBytes * math.Abs(bounds[1]-bounds[0]) / max(1, math.Abs(bounds[2])))
	case "strftime_now":
		if len(args) != 1 || !datePattern.MatchString(text(args[0])) {
			failf("strftime_now with the format %.40s is not supported", jinja.NewList(args))
		}
	}
}

func checkNumbers(_ *meter, operands []jinja.Value) {
	for _, v := range operands {
		if !v.IsNumber() && !v.IsBool() {
			failf("a number is needed, not %.40s", v)
		}
	}
}

// checkListOfNumbers keeps strings from the library, which parses both at each comparison.
func checkListOfNumbers(m *meter, operands []jinja.Value) {
	spread(m, operands)
	checkNumbers(m, operands[0].AsList().Items)
}

func checkSum(m *meter, operands []jinja.Value) {
	a, b := operands[0], operands[1]
	switch {
	case a.IsString():
		text(b)
	case !a.IsList() || !b.IsList():
		checkNumbers(m, operands)
	}
}

func checkProduct(m *meter, operands []jinja.Value) {
	if operands[1].IsString() {
		slices.Reverse(operands)
	}
	if !operands[0].IsString() {
		checkNumbers(m, operands)
		return
	}
	count := max(0, integer(operands[1]))
	m.fit(float64(count) * float64(len(text(operands[0]))))
	operands[1] = jinja.NewInt(int64(count))
}

// remainder is Python's, which has the sign of the divisor.
func remainder(operands []jinja.Value) int64 {
	if !operands[0].IsInt() || integer(operands[1]) == 0 {
		failf("%.40s cannot be divided by %s", operands[0], operands[1])
	}
	a, b := operands[0].AsInt(), operands[1].AsInt()
	return (a%b + b) % b
}

func floorDividend(_ *meter, operands []jinja.Value) {
	excess := remainder(operands)
	operands[0] = jinja.NewInt(operands[0].AsInt() - excess)
}

func prepareRemainder(_ *meter, operands []jinja.Value) {
	operands[0] = jinja.NewInt(remainder(operands))
}

func checkReplace(m *meter, operands []jinja.Value) {
	if len(operands) < 3 {
		failf("replace needs two arguments")
	}
	m.fit(float64(strings.Count(text(operands[0]), text(operands[1]))) * float64(len(text(operands[2]))))
}

func checkJoin(m *meter, operands []jinja.Value) {
	spread(m, operands)
	items := slices.Clone(operands[0].AsList().Items)
	toText(m, items)
	operands[0] = jinja.NewList(items)
	if len(operands) > 1 {
		m.fit(float64(len(items)) * float64(len(text(operands[1]))))
	}
}

func checkIndent(m *meter, operands []jinja.Value) {
	width := 4
	if len(operands) > 1 {
		width = max(0, integer(operands[1]))
		operands[1] = jinja.NewInt(int64(width))
	}
	m.fit(float64(strings.Count(text(operands[0]), "\n")+1) * float64(width+slotBytes))
}

func checkToJSON(_ *meter, operands []jinja.Value) {
	if len(operands) > 1 && operands[1].IsTruthy() {
		failf("tojson with ensure_ascii is not supported")
	}
}

func checkMap(m *meter, operands []jinja.Value) {
	if len(operands) < 2 {
		failf("map needs an attribute")
	}
	spread(m, operands)
}

// checkSelection allows for the test "in", which compares each element with a whole list.
func checkSelection(m *meter, operands []jinja.Value) {
	if !operands[0].IsTruthy() {
		operands[0] = jinja.NewList(nil)
	}
	spread(m, operands)
	other := m.extentOf(operands[len(operands)-1])
	m.spend(float64(operands[0].AsList().Len()) * (other.slots + other.text))
}
