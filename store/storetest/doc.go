// Package storetest checks that a backend keeps the contract of [store.Store].
package storetest
