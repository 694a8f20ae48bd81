export LC_ALL=C
export REF=ref/hg38.fa
export JAVA_TOOL_OPTIONS="-Xmx128m -XX:+UseSerialGC -agentlib:jdwp=transport=dt_socket,server=y,suspend=y,address=127.0.0.1:5005"
