package bench

import (
	"os"
	"os/exec"
	"testing"
)

const roleVariable = "SCUPPER_BENCH_ROLE"

// child returns a command that runs this program as a process that can be killed.
func child(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	return cmd
}

func TestMain(m *testing.M) {
	switch args := os.Args[1:]; os.Getenv(roleVariable) {
	case "worker":
		runWorker(args[0], args[1])
	case "replica":
		runReplica(args[0], args[1], args[2], args[3], args[4])
	default:
		os.Exit(m.Run())
	}
}
