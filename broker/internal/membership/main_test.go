package membership

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	code := m.Run()
	// memberlist does not wait for a probe that is under way when it shuts down.
	leaks := goleak.Find()
	for end := time.Now().Add(20 * time.Second); leaks != nil && time.Now().Before(end); {
		leaks = goleak.Find()
	}
	if leaks != nil {
		fmt.Println(leaks)
		code = 1
	}
	os.Exit(code)
}
