// Package queuetest checks that a backend keeps the contract of [backend.Backend].
package queuetest
