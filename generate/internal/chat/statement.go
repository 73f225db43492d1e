package chat

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
	"github.com/pkg/errors"
)

const (
	longestSource = 256 << 10
	deepestBlocks = 64
)

func compile(source string) (program *jinja.Template, err error) {
	if len(source) > longestSource {
		return nil, errors.Errorf("it has %d bytes, and at most %d are supported", len(source), longestSource)
	}
	defer recoverError(&err)
	r := rewriter{segments: scan(source), assigned: map[string]bool{}}
	return jinja.Compile(r.block())
}

// A rewriter reads a template, and returns for each part of it the source that the library is to run.
type rewriter struct {
	// segments are those to come, and tokens what is left of the current one.
	segments []segment
	tokens   []string
	line     int
	depth    int
	// assigned has the variables that the innermost loop or macro sets.
	assigned map[string]bool
	// aliases has what stands for a loop's targets in its condition.
	aliases map[string]string
}

// statement has text on both sides, which it trims away. The library searches from each tag for the nearest text.
func statement(format string, args ...any) string {
	return " {%- " + fmt.Sprintf(format, args...) + " -%} "
}

func output(expression string) string { return "{{ " + expression + " }}" }
func assignment(name, value string) string {
	return statement("set %s = %s", name, operation("set", "$0", value))
}

// block reads up to a statement that starts with one of the words, or if none are given to the end.
func (r *rewriter) block(ends ...string) string {
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > deepestBlocks {
		failf("line %d: blocks are nested more than %d deep", r.line, deepestBlocks)
	}
	var source strings.Builder
	for r.expect(""); len(r.segments) > 0; r.expect("") {
		next := r.segments[0]
		r.segments, r.tokens, r.line = r.segments[1:], next.tokens, next.line
		switch {
		case next.opener != "{%":
			source.WriteString(output(operation("print", "$0", r.tuple())))
		case slices.Contains(ends, r.peek(0)):
			return source.String()
		default:
			source.WriteString(r.statement())
		}
	}
	if len(ends) > 0 {
		failf("it ends without %s", ends[0])
	}
	return source.String()
}

func (r *rewriter) blockThrough(end string) string {
	source := r.block(end)
	r.expect(end)
	return source
}

func (r *rewriter) statement() string {
	switch word := r.name(); word {
	case "if":
		return r.branches()
	case "for":
		return r.loop()
	case "set":
		return r.set()
	case "macro":
		return r.macro()
	case "generation":
		return r.blockThrough("endgeneration")
	case "break", "continue":
		return statement("%s", word)
	case "call", "filter", "with":
		return r.skipBlock(word, "a "+word+" block")
	default:
		failf("line %d: unexpected %q", r.line, word)
		return ""
	}
}

func (r *rewriter) skipBlock(word, what string) string {
	refusal := output(r.unsupported(what))
	r.tokens = nil
	r.blockThrough("end" + word)
	return refusal
}

func (r *rewriter) branches() string {
	var source strings.Builder
	for word := "if"; ; word = "elif" {
		source.WriteString(statement("%s %s", word, r.expression()))
		source.WriteString(r.block("endif", "elif", "else"))
		if !r.accept("elif") {
			return source.String() + r.otherwise("endif")
		}
	}
}

// otherwise reads an optional else, and the end of its statement.
func (r *rewriter) otherwise(end string) (source string) {
	if r.accept("else") {
		source = statement("else") + r.block(end)
	}
	r.expect(end)
	return source + statement("%s", end)
}

// scope reads a block with variables of its own, and returns the names that it sets.
func (r *rewriter) scope(ends ...string) (source string, assigned []string) {
	outer := r.assigned
	r.assigned = map[string]bool{}
	source = r.block(ends...)
	assigned = slices.Sorted(maps.Keys(r.assigned))
	r.assigned = outer
	return source, assigned
}

// loop starts each turn from the outer values of what the body sets, where the library would keep the last turn's.
func (r *rewriter) loop() string {
	targets := r.targets()
	r.expect("in")
	header := "for __item in " + operation("for", "$0", r.or())
	values := unpack("__item", len(targets))
	if r.accept("if") {
		r.aliases = map[string]string{}
		for i, name := range targets {
			r.aliases[name] = values[i]
		}
		header += " if " + operation("set", "$0", r.expression())
		r.aliases = nil
	}
	if r.accept("recursive") {
		return r.skipBlock("for", "a recursive loop")
	}
	body, assigned := r.scope("endfor", "else")
	var save, restore strings.Builder
	for _, name := range assigned {
		outer := fmt.Sprintf("__outer%d_%s", r.depth, name)
		save.WriteString(assignment(outer, name))
		restore.WriteString(assignment(name, outer))
	}
	for i, name := range targets {
		restore.WriteString(assignment(name, values[i]))
	}
	return save.String() + statement("%s", header) + restore.String() + body + r.otherwise("endfor")
}

func (r *rewriter) targets() (names []string) {
	bracketed := r.accept("(")
	for more := true; more; more = r.accept(",") {
		names = append(names, r.name())
	}
	if bracketed {
		r.expect(")")
	}
	return names
}

// unpack returns what each of some targets takes from a variable.
func unpack(variable string, count int) (values []string) {
	if count == 1 {
		return []string{variable}
	}
	for i := range count {
		values = append(values, operation("unpack", "$0[$1]", variable, fmt.Sprint(i), fmt.Sprint(count)))
	}
	return values
}

func (r *rewriter) set() string {
	targets := r.targets()
	if r.accept(".") {
		targets[0] += "." + r.name()
	} else {
		for _, name := range targets {
			r.assigned[name] = true
		}
	}
	var source string
	switch {
	case r.accept("="):
		source = statement("set __value = %s", r.tuple())
	case r.peek(0) == "|":
		return r.skipBlock("set", "a filter on a set block")
	default:
		source = statement("set __value") + r.blockThrough("endset") + statement("endset")
	}
	for i, value := range unpack("__value", len(targets)) {
		source += assignment(targets[i], value)
	}
	return source
}

// macro gives parameters their defaults in the body, since the library splits them at any comma.
func (r *rewriter) macro() string {
	name := r.name()
	var parameters []string
	var defaults strings.Builder
	r.expect("(")
	r.each(")", func() {
		parameter := r.name()
		value := parameter
		if r.accept("=") {
			value = fmt.Sprintf("(%s if %s is defined else %s)", parameter, parameter, r.expression())
		}
		parameters = append(parameters, parameter)
		defaults.WriteString(assignment(parameter, value))
	})
	body, _ := r.scope("endmacro")
	r.expect("endmacro")
	header := statement("macro __macro(%s)", strings.Join(parameters, ", "))
	return header + defaults.String() + body + statement("endmacro") + assignment(name, "__macro")
}
