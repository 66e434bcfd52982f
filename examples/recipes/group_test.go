package recipes

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/pool"
)

func TestFetchAll(t *testing.T) {
	withRig(t, pool.Config{}, func(t *testing.T, r *rig) {
		r.Resume()
		errGone := errors.New("gone")
		fetch := func(_ context.Context, url string) error {
			if r.ran = append(r.ran, url); url == "bad" {
				return errGone
			}
			return nil
		}
		assert.NoError(t, FetchAll(t.Context(), r.Pool, []string{"a", "b"}, fetch))
		assert.ErrorIs(t, FetchAll(t.Context(), r.Pool, []string{"c", "bad", "d"}, fetch), errGone)
		assert.Equal(t, []string{"a", "b", "c", "bad"}, r.finish())
	})
}
