// Package report presents a profile: on a terminal, as a web page, as a trace, or beside another.
package report

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/inlay/inlay"
)

var (
	//go:embed page.html
	page string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// WriteHTML writes a page that needs no other file. Names from the model reach
// it only as JSON, which the script puts in text nodes.
func WriteHTML(w io.Writer, title string, p *inlay.Profile) error {
	t, err := template.New("page").Parse(page)
	if err != nil {
		return err
	}
	return t.Execute(w, map[string]any{"Title": title, "Profile": p, "Style": template.CSS(style), "Script": template.JS(script)})
}
