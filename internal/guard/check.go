package guard

import "fmt"

// NotNegative returns an error that names the field and its value, if that is below
// zero. Join such checks with cmp.Or, which reports the first that fails.
func NotNegative[T ~int | ~int64](field string, value T) error {
	if value < 0 {
		return fmt.Errorf("%s is %v, must not be negative", field, value)
	}
	return nil
}

// InRange is [NotNegative] for a value that must be zero, which means the default, or
// else from least to most.
func InRange[T ~int | ~int64](field string, value, least, most T) error {
	if value != 0 && (value < least || value > most) {
		return fmt.Errorf("%s is %v, must be from %v to %v", field, value, least, most)
	}
	return nil
}

// Share is [NotNegative] for a value that must be from 0 to 1.
func Share(field string, value float64) error {
	if !(value >= 0 && value <= 1) {
		return fmt.Errorf("%s is %v, must be from 0 to 1, as in 0.5 for 50%%", field, value)
	}
	return nil
}
