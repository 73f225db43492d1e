// Package report presents a profile: on a terminal, as a web page, as a trace, or beside another.
package report

import (
	"embed"
	"html/template"
	"io"
	"strings"

	"github.com/inlay/inlay"
)

//go:embed page
var pageFiles embed.FS

// scripts become one program, in which each may use those before it.
var scripts = []string{
	"format", "dom", "data", "selection", "table", "chart", "totals", "chips", "lanes", "timeline_draw", "timeline",
	"steps", "plans", "operators", "tile_map", "tile_memory", "tile_contents", "live_memory", "layouts", "status", "main",
}

// WriteHTML writes a page that needs no other file. Names from the model reach
// it only as JSON, which the script puts in text nodes.
func WriteHTML(w io.Writer, title string, p *inlay.Profile) error {
	t, err := template.ParseFS(pageFiles, "page/page.html")
	if err != nil {
		return err
	}
	style, err := pageFiles.ReadFile("page/page.css")
	if err != nil {
		return err
	}
	var script strings.Builder
	for _, name := range scripts {
		source, err := pageFiles.ReadFile("page/" + name + ".js")
		if err != nil {
			return err
		}
		script.Write(source)
	}
	tiles, err := newTileData(p)
	if err != nil {
		return err
	}
	// The page has these in its tile data, more compactly.
	rest := *p
	rest.Memory, rest.Fullest = nil, nil
	return t.Execute(w, map[string]any{
		"Title": title, "Profile": &rest, "Schedule": newSchedule(p), "Tiles": tiles,
		"Style": template.CSS(style), "Script": template.JS(script.String()),
	})
}
