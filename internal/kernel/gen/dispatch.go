package main

import (
	"fmt"
	"go/format"
	"regexp"
	"slices"
	"strings"
)

// A kernel is a function that has a form for each of several instruction sets.
type kernel struct {
	name, signature string
	forms           []instructionSet
}

var kernels []*kernel

// noteForm records that a kernel has a form in the current instruction set.
func noteForm(name, signature string) {
	if isa == onlyAVX2 {
		return
	}
	i := slices.IndexFunc(kernels, func(k *kernel) bool { return k.name == name })
	if i < 0 {
		i = len(kernels)
		kernels = append(kernels, &kernel{name: name, signature: signature})
	}
	kernels[i].forms = append(kernels[i].forms, isa)
}

// withDispatchers appends to Go source, for each kernel, the function that picks among its forms.
func withDispatchers(source []byte) ([]byte, error) {
	for _, k := range kernels {
		parameters, result, _ := strings.Cut(strings.TrimPrefix(k.signature, "func("), ")")
		arguments := parameterType.ReplaceAllString(parameters, "$1")
		call := "%s%s(%s)\n"
		if result != "" {
			call = "return " + call
		}
		source = fmt.Appendf(source, "\nfunc %sSIMD(%s)%s {\nswitch {\n", k.name, parameters, result)
		for _, form := range slices.Backward(k.forms[1:]) {
			source = fmt.Appendf(source, "case use%s:\n"+call, form.name, k.name, form.name, arguments)
		}
		source = fmt.Appendf(source, "default:\n"+call+"}\n}\n", k.name, k.forms[0].name, arguments)
	}
	return format.Source(source)
}

var parameterType = regexp.MustCompile(`(\w) [^,]+`)
