package chat

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// reserved starts the names that the rewriter makes, which a template may not use.
const reserved = "__"

var namePattern = regexp.MustCompile(`^[A-Za-z_]`)

// operation returns source that has the meter look at some operands, then computes form, in which
// $0 is the first of them, and has the meter look at the result. No code of the template runs in between.
func operation(name, form string, operands ...string) string {
	form = os.Expand(form, func(index string) string { return "__operands[" + index + "]" })
	return fmt.Sprintf("__end(__begin(%s) or (%s))", strings.Join(slices.Concat([]string{quote(name)}, operands), ", "), form)
}

// unsupported fails only if it is reached. Most templates have branches for tools and images that never are.
func (r *rewriter) unsupported(what string) string {
	return "__fail(" + quote(fmt.Sprintf("line %d: %s is not supported", r.line, what)) + ")"
}

// peek returns an empty string past the end of the tag.
func (r *rewriter) peek(ahead int) string {
	if ahead >= len(r.tokens) {
		return ""
	}
	return r.tokens[ahead]
}

func (r *rewriter) next() string {
	token := r.peek(0)
	r.tokens = r.tokens[min(1, len(r.tokens)):]
	return token
}

func (r *rewriter) accept(token string) bool {
	found := r.peek(0) == token
	if found {
		r.next()
	}
	return found
}

func (r *rewriter) expect(token string) {
	if !r.accept(token) {
		r.unexpected()
	}
}

func (r *rewriter) unexpected() {
	if r.peek(0) == "" {
		failf("line %d: a tag ends too soon", r.line)
	}
	failf("line %d: unexpected %.40q", r.line, r.peek(0))
}

func (r *rewriter) name() string {
	if !namePattern.MatchString(r.peek(0)) {
		r.unexpected()
	}
	return r.next()
}

// each reads items with commas between them, and the closer.
func (r *rewriter) each(closer string, item func()) {
	for !r.accept(closer) {
		item()
		if r.peek(0) != closer {
			r.expect(",")
		}
	}
}

func collection(opener string, items []string, closer string) string {
	return operation("collection", "$0", opener+strings.Join(items, ", ")+" "+closer)
}

func (r *rewriter) tuple() string {
	items := []string{r.expression()}
	if r.peek(0) != "," {
		return items[0]
	}
	for r.accept(",") && r.peek(0) != ")" && r.peek(0) != "" {
		items = append(items, r.expression())
	}
	return collection("[", items, "]")
}

func (r *rewriter) expression() string {
	value := r.or()
	for r.accept("if") {
		value += " if " + r.or()
		if r.accept("else") {
			value += " else " + r.expression()
		}
		value = "(" + value + ")"
	}
	return value
}

func (r *rewriter) or() string  { return r.logical("or", r.and) }
func (r *rewriter) and() string { return r.logical("and", r.not) }

func (r *rewriter) logical(word string, operand func() string) string {
	value := operand()
	for r.accept(word) {
		value = fmt.Sprintf("(%s %s %s)", value, word, operand())
	}
	return value
}

func (r *rewriter) not() string {
	if r.accept("not") {
		return "(not " + r.not() + ")"
	}
	return r.binary(0)
}

// precedence has the binary operators, from the loosest.
var precedence = [][]string{{"==", "!=", "<", ">", "<=", ">=", "in", "not in"}, {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (r *rewriter) binary(level int) string {
	if level == len(precedence) {
		return r.filters(r.unary())
	}
	value := r.binary(level + 1)
	for chained := false; ; chained = true {
		operator := r.peek(0)
		if operator == "not" {
			operator += " " + r.peek(1)
		}
		if !slices.Contains(precedence[level], operator) {
			return value
		}
		r.tokens = r.tokens[len(strings.Fields(operator)):]
		value = operation(operator, "$0 "+operator+" $1", value, r.binary(level+1))
		if level == 0 && chained {
			value = r.unsupported("a chain of comparisons")
		}
	}
}

func (r *rewriter) unary() string {
	if r.peek(0) == "-" || r.peek(0) == "+" {
		return "(" + r.next() + r.unary() + ")"
	}
	return r.postfixes(r.primary())
}

func (r *rewriter) primary() string {
	var items []string
	switch token := r.peek(0); {
	case r.accept("("):
		if r.accept(")") {
			return "[]"
		}
		value := r.tuple()
		r.expect(")")
		return value
	case r.accept("["):
		r.each("]", func() { items = append(items, r.expression()) })
		return collection("[", items, "]")
	case r.accept("{"):
		r.each("}", func() {
			key := operation("key", "$0", r.expression())
			r.expect(":")
			items = append(items, key+": "+r.expression())
		})
		return collection("{ ", items, "}")
	case isString(token):
		for isString(r.peek(0)) {
			literal := r.next()
			items = append(items, literal[1:len(literal)-1])
		}
		return "'" + strings.Join(items, "") + "'"
	case isNumber(token):
		return "(" + r.next() + ")"
	case r.aliases[token] != "":
		return r.aliases[r.next()]
	}
	return r.name()
}

func isString(token string) bool { return strings.HasPrefix(token, "'") }
func isNumber(token string) bool { return token != "" && token[0] >= '0' && token[0] <= '9' }

func (r *rewriter) postfixes(value string) string {
	for {
		switch {
		case r.accept("."):
			value = r.member(value)
		case r.accept("["):
			value = r.subscript(value)
		case r.peek(0) == "(":
			a := r.arguments(value)
			value = operation("call", "$0("+a.form()+")", a.operands...)
		default:
			return value
		}
	}
}

func (r *rewriter) member(value string) string {
	if isNumber(r.peek(0)) {
		return operation("item", "$0[$1]", value, r.next())
	}
	name := r.name()
	if r.peek(0) != "(" {
		return operation("item", "$0."+name, value)
	}
	return r.apply("method", "."+name, r.arguments(value))
}

func (r *rewriter) subscript(value string) string {
	bounds := []string{"none"}
	for !r.accept("]") {
		if len(bounds) < 3 && r.accept(":") {
			bounds = append(bounds, "none")
			continue
		}
		bounds[len(bounds)-1] = r.expression()
		if r.peek(0) != "]" && r.peek(0) != ":" {
			r.unexpected()
		}
	}
	if len(bounds) == 1 {
		return operation("item", "$0[$1]", value, bounds[0])
	}
	bounds = append(bounds, "none")
	return operation("slice", "$0[$1:$2:$3]", value, bounds[0], bounds[1], bounds[2])
}

// arguments are those of a call, after what it is called on.
type arguments struct {
	operands []string
	// keywords has the name of each operand, if it has one.
	keywords []string
}

func (a *arguments) add(keyword, operand string) {
	a.keywords = append(a.keywords, keyword)
	a.operands = append(a.operands, operand)
}

func (a arguments) form() string {
	var parts []string
	for i, keyword := range a.keywords[1:] {
		if keyword != "" {
			keyword += "="
		}
		parts = append(parts, fmt.Sprintf("%s${%d}", keyword, i+1))
	}
	return strings.Join(parts, ", ")
}

func (r *rewriter) arguments(receiver string) (a arguments) {
	a.add("", receiver)
	if !r.accept("(") {
		return a
	}
	r.each(")", func() {
		switch {
		case r.accept("*") || r.accept("**"):
			r.expression()
			a.add("", r.unsupported("spreading arguments"))
		case r.peek(1) == "=":
			keyword := r.name()
			r.next()
			a.add(keyword, r.expression())
		default:
			a.add("", r.expression())
		}
	})
	return a
}

func (r *rewriter) filters(value string) string {
	for {
		switch {
		case r.accept("|"):
			name := r.name()
			value = r.apply("filter", "|"+name, r.arguments(value))
		case r.accept("is"):
			value = r.test(value)
		default:
			return value
		}
	}
}

// apply takes a method's name after its dot, or a filter's after its bar.
func (r *rewriter) apply(kind, name string, a arguments) string {
	f, known := functions[name]
	if !known {
		return r.unsupported("the " + kind + " " + name[1:])
	}
	positional := 0
	for _, keyword := range a.keywords[1:] {
		if keyword == "" {
			positional++
		} else if !slices.Contains(f.keywords, keyword) {
			return r.unsupported(keyword + " as an argument of " + name[1:])
		}
	}
	if positional > f.positional {
		return r.unsupported(fmt.Sprintf("%s with %d arguments", name[1:], positional))
	}
	if positional < len(f.implied) {
		a.add("", f.implied[positional])
	}
	if f.compute != nil {
		return operation(name, "__compute()", a.operands...)
	}
	return operation(name, "$0"+name+"("+a.form()+")", a.operands...)
}

func (r *rewriter) test(value string) string {
	if r.accept("not") {
		return "(not " + r.test(value) + ")"
	}
	name := r.name()
	a := r.arguments(value)
	next := r.peek(0)
	startsValue := isString(next) || isNumber(next) || next == "[" || next == "{" || namePattern.MatchString(next)
	if len(a.operands) == 1 && startsValue && !slices.Contains([]string{"and", "or", "else", "if", "is", "in", "not"}, next) {
		a.add("", r.postfixes(r.primary()))
	}
	switch {
	case name == "sequence" || name == "iterable":
		return operation("is", "$0 is iterable or $0 is undefined", value)
	case len(a.operands) == 1:
		return operation("is", "$0 is "+name, value)
	}
	return operation("compare", "$0 is "+name+"("+a.form()+")", a.operands...)
}
