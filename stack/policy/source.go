package policy

// source is the file that a policy was read from.
type source struct{}
