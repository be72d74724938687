import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.encoder.PatternLayoutEncoder;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.LoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.FileAppender;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;

/**
 * A Java host: appends each event of a table to its file through logback.
 *
 * <p>Arguments: the table, and the MDC keys of the state and the conversation. A row is Base64
 * cells, or "-" for none. The text of each trace is printed in Base64, one to a line.
 */
public class Host {
    public static void main(String[] arguments) throws IOException {
        LoggerContext context = (LoggerContext) LoggerFactory.getILoggerFactory();
        for (String row : Files.readAllLines(Path.of(arguments[0]))) {
            String[] cells = row.split(",", -1);
            for (int index = 0; index < cells.length; index++) {
                cells[index] = decode(cells[index]);
            }
            MDC.clear();
            if (cells[4] != null) MDC.put(arguments[1], cells[4]);
            if (cells[5] != null) MDC.put(arguments[2], cells[5]);
            Throwable error =
                    cells[8] == null ? null : new IllegalStateException(cells[8], new IOException());
            LoggingEvent event =
                    new LoggingEvent(
                            "", context.getLogger(cells[6]), Level.toLevel(cells[3]), cells[7], error, null);
            event.setTimeStamp(Long.parseLong(cells[2]));
            append(context, cells[0], cells[1], event);
            if (error != null) {
                String trace = ThrowableProxyUtil.asString(event.getThrowableProxy());
                System.out.println(
                        Base64.getEncoder().encodeToString(trace.getBytes(StandardCharsets.UTF_8)));
            }
        }
    }

    static void append(LoggerContext context, String file, String pattern, ILoggingEvent event) {
        PatternLayoutEncoder encoder = new PatternLayoutEncoder();
        encoder.setContext(context);
        encoder.setPattern(pattern);
        encoder.setCharset(StandardCharsets.UTF_8);
        encoder.start();
        FileAppender<ILoggingEvent> appender = new FileAppender<>();
        appender.setContext(context);
        appender.setFile(file);
        appender.setEncoder(encoder);
        appender.start();
        appender.doAppend(event);
        appender.stop();
    }

    static String decode(String cell) {
        return cell.equals("-")
                ? null
                : new String(Base64.getDecoder().decode(cell), StandardCharsets.UTF_8);
    }
}
