package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay/internal/wholefile"
	"github.com/inlay/inlay/train"
)

func (f *trainFlags) checkpointPath() string {
	if f.checkpoint == "" && wholefile.IsDevice(f.out) {
		return os.DevNull
	}
	return cmp.Or(f.checkpoint, f.out+".checkpoint")
}

// A checkpointFile is where a run of the command keeps its checkpoints.
type checkpointFile struct {
	cmd     *cobra.Command
	session *train.Session
	path    string
	// isOwn says that the run has resumed from the file, or has written it.
	isOwn bool
}

// write first sets aside the checkpoint of another run, which one who forgets --resume would otherwise lose.
func (c *checkpointFile) write(ctx context.Context) error {
	aside := c.path + ".old"
	old, err := os.Lstat(c.path)
	setsAside := !c.isOwn && err == nil && old.Mode().IsRegular()
	if setsAside {
		if err := os.Rename(c.path, aside); err != nil {
			return err
		}
	}
	err = c.session.Checkpoint(ctx, c.path)
	if setsAside && (err == nil || os.Rename(aside, c.path) != nil) {
		note(c.cmd, "the checkpoint of an earlier run is now %s", aside)
	}
	c.isOwn = c.isOwn || err == nil
	return err
}

// leave only notes its own failure, since what stopped training is the error to report.
func (c *checkpointFile) leave(ctx context.Context) {
	if c.path == os.DevNull {
		return
	}
	if err := c.write(ctx); err != nil {
		note(c.cmd, "no new checkpoint was left: %v", err)
		return
	}
	note(c.cmd, "stopped after step %d; to go on, give the same command with --resume %s", c.session.Steps(), c.path)
}
