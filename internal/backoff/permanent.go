package backoff

import "errors"

// Permanent marks an error that is not worth another attempt. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether err has that mark.
func IsPermanent(err error) bool {
	_, marked := errors.AsType[permanent](err)
	return marked
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }
