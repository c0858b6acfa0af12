import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import javax.security.auth.x500.X500Principal;
import org.apache.kafka.common.config.SaslConfigs;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.common.security.JaasContext;

/**
 * Says how Java and Kafka read credentials. It prints a line with its Java version, and then answers each line of a
 * file. The questions and the answers are in hexadecimal.
 *
 * <p>Arguments: "subject", "trust" or "jaas", file.
 */
record Credentials(String question) {
    public static void main(String[] args) throws GeneralSecurityException, IOException {
        var hex = HexFormat.of();
        var output = new StringBuilder().append(Runtime.version().feature());
        for (var line : Files.readAllLines(Path.of(args[1]))) {
            var answer = new Credentials(args[0]).answer(hex.parseHex(line));
            output.append('\n').append(hex.formatHex(answer.getBytes(UTF_8)));
        }
        System.out.print(output);
    }

    private String answer(byte[] input) throws GeneralSecurityException, IOException {
        return switch (question) {
            case "subject" -> new X500Principal(input).getName();
            case "trust" -> trustedIn(new File(new String(input, UTF_8)));
            default -> optionsOf(new String(input, UTF_8));
        };
    }

    private static String trustedIn(File store) throws GeneralSecurityException, IOException {
        var factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        factory.init(KeyStore.getInstance(store, "secret".toCharArray()));
        return Arrays.stream(((X509TrustManager) factory.getTrustManagers()[0]).getAcceptedIssuers())
            .map(certificate -> certificate.getSubjectX500Principal().getName())
            .collect(Collectors.joining(" "));
    }

    private static String optionsOf(String setting) {
        var context = JaasContext.loadClientContext(Map.of(SaslConfigs.SASL_JAAS_CONFIG, new Password(setting)));
        return new TreeMap<>(context.configurationEntries().get(0).getOptions()).entrySet().stream()
            .map(option -> option.getKey() + "=" + option.getValue())
            .collect(Collectors.joining("|"));
    }
}
