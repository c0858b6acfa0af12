package integration_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/env"
)

func TestTheHealthWarnsOfAnAdvertisedAddressThatIsNotTheBrokers(t *testing.T) {
	t.Parallel()
	newCluster(t, 1).api(1).awaitVerdict(`{"healthy":true,"problems":[],"warnings":[]}`)

	port, err := env.TCP{}.Reserve("127.0.0.1:0") // It never listens.
	require.NoError(t, err)
	defer port.Release()
	address := fmt.Sprint("127.0.0.1:", port.Number())
	newCluster(t, 1, "advertised.listeners=PLAINTEXT://"+address).api(1).awaitVerdict("broker 1 advertises " + address + ", to which broker 1 cannot connect")
}
