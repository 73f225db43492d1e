package score

import (
	"context"
	"fmt"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/cmd/inlay/internal/table"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/tensor"
)

// checkRowsApart runs three rows of a batch again, each alone. If their answers change, those of the table would depend on where it is cut.
func (s *scorer) checkRowsApart(ctx context.Context, rows []table.Row, together Answers) error {
	if len(rows) < 2 {
		return nil
	}
	tried := []int{0, len(rows) / 2, len(rows) - 1}
	alone := make([][]*tensor.Tensor, len(together))
	for _, row := range tried {
		answers, err := s.answer(ctx, rows[row:row+1])
		if err != nil {
			return errors.WithMessage(err, "a row was run alone, to see that the model keeps rows apart, which --batch leaves out")
		}
		for k, a := range answers {
			if a.width() != together[k].width() {
				return s.mixesRows(a.name)
			}
			alone[k] = append(alone[k], batch.Take(a.values, 0, []int{0}))
		}
	}
	for k, a := range together {
		got, err := batch.Stack(alone[k]).Reshape(len(tried), a.width())
		if err != nil {
			return err
		}
		if compare.Values(got, batch.Take(a.values, 0, tried), compare.AcrossBatchSizes) != nil {
			return s.mixesRows(a.name)
		}
	}
	return nil
}

func (s *scorer) mixesRows(output string) error {
	return errors.Errorf("a row of output %q depends on the other rows of its batch, or on chance; %s", output, s.batchAdvice())
}

func (s *scorer) batchAdvice() string {
	size := "N"
	if s.fixed > 0 {
		size = fmt.Sprint(s.fixed)
	}
	return fmt.Sprintf("--batch 1 runs each row alone, --batch %s so many together, and --input takes the whole file as one tensor", size)
}
