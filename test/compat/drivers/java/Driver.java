import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** A client library that serves jobs to the Go tests, one per connection. */
interface Driver {
    void produce(Session session) throws Exception;

    void consume(Session session) throws Exception;

    /** Serves until standard input ends. */
    default void serve() throws IOException {
        var server = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"));
        System.out.println(server.getLocalPort());
        new Thread(() -> acceptAll(server)).start();
        System.in.readAllBytes();
        System.exit(0);
    }

    private void acceptAll(ServerSocket server) {
        try {
            while (true) {
                Socket socket = server.accept();
                var session = new Session(socket);
                new Thread(() -> session.run(this)).start();
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
