package generate

import (
	"context"
	"iter"
	"sync"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
)

// Stream keeps a key/value cache between requests, so that each feeds the model only what follows
// the tokens that it shares with the last. It serves one request at a time, and a Model may have many.
type Stream struct {
	model *Model

	// mutex guards busy and closed. The sequence belongs to the request while there is one.
	mutex        sync.Mutex
	busy, closed bool
	sequence     *sequence
}

// NewStream returns a stream whose cache is empty.
func (m *Model) NewStream() *Stream { return &Stream{model: m, sequence: newSequence(m.decoder)} }

// Generate yields the answer to a request piece by piece. It ends with a piece that has a [Result], or with an error.
// To stop sooner, leave the loop or cancel the context. The stream can be used again after any of these.
func (s *Stream) Generate(ctx context.Context, request Request) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		last, err := s.answer(ctx, &request, func(text string) bool { return yield(Piece{Text: text}, nil) })
		if err != errAbandoned {
			yield(last, err)
		}
	}
}

func (s *Stream) answer(ctx context.Context, request *Request, yield func(text string) bool) (Piece, error) {
	if err := request.Validate(); err != nil {
		return Piece{}, err
	}
	if err := s.begin(); err != nil {
		return Piece{}, err
	}
	defer s.end()
	return newAnswer(s.model, s.sequence, request, yield).run(ctx)
}

func (s *Stream) begin() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case s.closed:
		return errors.WithMessage(inlay.ErrClosed, "the Stream was closed")
	case s.busy:
		return errors.New("the Stream is serving another request: make one for each with NewStream")
	}
	s.busy = true
	return nil
}

func (s *Stream) end() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.busy = false
	if s.closed {
		s.sequence.close()
	}
}

// Close frees the cache, after the request under way if there is one. Later requests fail.
func (s *Stream) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.busy && !s.closed {
		s.sequence.close()
	}
	s.closed = true
}
