package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/cmd/inlay/internal/score"
)

// An album is pictures that each get a row. Their names are within folder, which may be empty.
type album struct {
	folder string
	names  []string
}

// openAlbum takes one folder, whose pictures go in the order of their names, or else the pictures themselves.
func openAlbum(cmd *cobra.Command, arguments []string) (album, error) {
	if len(arguments) > 1 {
		for _, file := range arguments {
			if !datafile.IsPicture(file) {
				return album{}, wrongCallf("several files must all be pictures, and %s is none; give others as --input NAME=FILE", file)
			}
		}
		return album{names: arguments}, nil
	}
	a := album{folder: arguments[0]}
	entries, err := os.ReadDir(a.folder)
	if err != nil {
		return a, err
	}
	var others []string
	for _, entry := range entries {
		switch file := entry.Name(); {
		case strings.HasPrefix(file, "."):
		case datafile.IsPicture(file) && !entry.IsDir():
			a.names = append(a.names, file)
		default:
			others = append(others, file)
		}
	}
	if len(a.names) == 0 {
		return a, errors.Errorf("%s has no pictures, and the folders in it are not searched; a folder of input_K.pb is given with --inputs", a.folder)
	}
	if len(others) > 0 {
		note(cmd, "%s: left out %d of its %d entries, such as %s, whose names are not those of pictures", a.folder, len(others), len(others)+len(a.names), others[0])
	}
	return a, nil
}

// runAlbum runs each picture alone, so that they may differ in size. One that cannot be read costs only its own row.
func (f *runFlags) runAlbum(cmd *cobra.Command, s openModel, given inlay.Values, input inlay.Port, arguments []string) error {
	a, err := openAlbum(cmd, arguments)
	if err != nil {
		return err
	}
	media, err := f.inputs.media.options(s.path)
	if err != nil {
		return err
	}
	values, unread := maps.Clone(given), 0
	err = f.writeTable(cmd, s, f.top.or(1), func(sheet *score.Sheet) error {
		defer showProgress(cmd, sheet, "pictures", len(a.names))()
		sheet.Leading = []string{"file"}
		for i, file := range a.names {
			path := filepath.Join(a.folder, file)
			picture, notes, err := datafile.Read(path, datafile.Want{Name: input.Name, Info: input.Type}, media)
			if err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "inlay:", name(err.Error()))
				unread++
				sheet.Advance()
				continue
			}
			if i == unread {
				// The first picture's notes stand for those of the rest.
				for _, text := range notes {
					note(cmd, "%s", text)
				}
			}
			values[input.Name] = picture
			if err := writePicture(cmd, s, values, sheet, file); err != nil {
				return errors.WithMessage(err, path)
			}
		}
		if unread == len(a.names) {
			return errors.New("no picture could be read")
		}
		return nil
	})
	if err == nil && unread > 0 {
		return errors.Errorf("%d of the %d pictures could not be read; the table has the others", unread, len(a.names))
	}
	return err
}

func writePicture(cmd *cobra.Command, s openModel, values inlay.Values, sheet *score.Sheet, file string) error {
	outputs, err := s.Run(cmd.Context(), values)
	if err != nil {
		return err
	}
	answers, err := score.ByRow(s.Outputs(), outputs, 1)
	if err == nil {
		err = sheet.Start(answers)
	}
	if err != nil {
		return err
	}
	sheet.Write(0, file)
	return sheet.Flush()
}
