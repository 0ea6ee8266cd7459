// The Java heap fills until the program dies of OutOfMemoryError. None of it is malloc's.
import java.util.*; public class K{ static List<byte[]> keep=new ArrayList<>(); public static void main(String[] a)throws Exception{ for(;;){keep.add(new byte[100000]); Thread.sleep(1);} } }
