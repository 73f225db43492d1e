package mel

import (
	"context"
	"io"
	"math"
	"slices"

	"github.com/pkg/errors"
)

// dynamicRange is how far below the loudest a level may lie, in powers of ten.
const dynamicRange = 8

// Features are those of a whole recording, since its loudest level sets the floor for every window.
type Features struct {
	extractor *Extractor
	// levels has frame after frame.
	levels  store
	loudest float32
	frames  int
	samples int64
}

// A Recording gives samples as an audio.Reader does.
type Recording interface {
	Read(samples []float32) (int, error)
}

// Read takes a recording at the Extractor's rate, to its end. One that is shorter than a window is padded to that with silence.
// Close the Features when you have done with them.
func (e *Extractor) Read(ctx context.Context, recording Recording) (*Features, error) {
	f := &Features{extractor: e, loudest: -math.MaxFloat32}
	if err := f.read(ctx, recording); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// read centres each frame on its sample, so the recording is mirrored for half a frame at both ends.
func (f *Features) read(ctx context.Context, recording Recording) error {
	e := f.extractor
	hop, length, half := e.config.Hop, e.config.FrameLength, e.config.FrameLength/2
	analyser := e.newAnalyser()
	block := make([]float32, e.windowSamples())
	// signal starts with the next frame.
	var signal, levels []float32
	for ended := false; !ended; {
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := recording.Read(block)
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			return err
		}
		isFirst := f.samples == 0
		f.samples += int64(n)
		if isFirst {
			copy(block[n:], slices.Repeat([]float32{e.config.PaddingValue}, len(block)-n))
			signal = append(mirrored(block[1:][:half]), block...)
		} else {
			signal = append(signal, block[:n]...)
		}
		if ended {
			signal = append(signal, mirrored(signal[len(signal)-1-half:][:half])...)
		}
		// The last frame that fits is left out: for good at the end, and until then so that there is enough to mirror.
		count := (len(signal) - length) / hop
		levels = levels[:0]
		for frame := range count {
			levels = analyser.appendFrame(levels, signal[frame*hop:])
		}
		signal = slices.Delete(signal, 0, count*hop)
		f.frames += count
		for _, level := range levels {
			f.loudest = max(f.loudest, level)
		}
		if err := f.levels.append(levels); err != nil {
			return err
		}
	}
	return nil
}

func mirrored(samples []float32) []float32 {
	samples = slices.Clone(samples)
	slices.Reverse(samples)
	return samples
}

// Frames returns their number, which is at least that of a window. If it is more, the recording has Whisper's long form.
func (f *Features) Frames() int { return f.frames }

// Seconds returns the length of the recording, without padding.
func (f *Features) Seconds() float64 { return float64(f.samples) / float64(f.extractor.Rate()) }

// Window returns the model's input of [Bins, WindowFrames], from a frame on. Past the last frame it has zeros.
func (f *Features) Window(start int) ([]float32, error) {
	if start < 0 || start >= f.frames {
		return nil, errors.Errorf("there is no frame %d among %d", start, f.frames)
	}
	bins, width := f.extractor.Bins(), f.extractor.WindowFrames()
	levels := make([]float32, min(width, f.frames-start)*bins)
	if err := f.levels.readAt(levels, int64(start)*int64(bins)); err != nil {
		return nil, err
	}
	window := make([]float32, bins*width)
	for i, level := range levels {
		frame, bin := i/bins, i%bins
		window[bin*width+frame] = (max(level, f.loudest-dynamicRange) + 4) / 4
	}
	return window, nil
}

// Close removes the temporary file that a long recording needs.
func (f *Features) Close() error { return f.levels.close() }
