// Prints who speaks into an I2S microphone with 32-bit slots, such as an INMP441 with its L/R pin
// at ground.
// Send "+Ada" on the serial port to enrol whoever speaks next, and "-Ada" to remove her.
// It is for an ESP32-S3, with version 3 of Arduino's ESP32 core, and the method `compact`.
#include <ESP_I2S.h>
#include <LittleFS.h>
#include <rtspk.h>

#if !RTSPK_CAN_ENROLL
#error "this sketch needs an export of the method compact"
#endif

const int CLOCK_PIN = 4, WORD_SELECT_PIN = 5, DATA_PIN = 6;

I2SClass microphone;
rtspk_state state;
alignas(4) uint8_t voices[RTSPK_ROOM(RTSPK_MAX_VOICES)];
String newcomer;  // who is being enrolled, if anyone

void setup() {
  Serial.begin(115200);
  microphone.setPins(CLOCK_PIN, WORD_SELECT_PIN, -1, DATA_PIN);
  // Both slots are read, because which of them a mono stream takes depends on the chip.
  while (!microphone.begin(I2S_MODE_STD, RTSPK_RATE, I2S_DATA_BIT_WIDTH_32BIT,
                           I2S_SLOT_MODE_STEREO)) {
    Serial.println("I2S did not start");
    delay(1000);
  }
  rtspk_init(&state);
  LittleFS.begin(true);
  if (File file = LittleFS.open("/voices.bin"))
    Serial.println(rtspk_explain(rtspk_use(&state, voices, file.read(voices, sizeof voices))));
}

// Says how a change went, and saves the voices if it was made.
void keep(rtspk_status status) {
  Serial.println(rtspk_explain(status));
  if (status != RTSPK_OK && status != RTSPK_POOR_MICROPHONE)
    return;
  const size_t size = rtspk_size(&state);
  File file = LittleFS.open("/voices.new", FILE_WRITE);  // a failure leaves the old file whole
  const bool written = file.write(voices, size) == size;
  file.close();
  if (!written || !LittleFS.rename("/voices.new", "/voices.bin"))
    Serial.println("the voices could not be saved");
}

void obey(String line) {
  line.trim();
  if (line.startsWith("+") && line.length() > 1) {
    newcomer = line.substring(1);
    rtspk_enroll_begin(&state);
    Serial.println("speak for about 15 s");
  } else if (line.startsWith("-") && newcomer.isEmpty()) {
    keep(rtspk_remove(&state, line.c_str() + 1, voices, sizeof voices));
  }
}

void loop() {
  static int32_t slots[RTSPK_HALF_FRAME][2];  // left and right
  static int16_t samples[RTSPK_HALF_FRAME];
  static String line;
  while (Serial.available()) {  // it never waits for the rest of a line, or audio would be lost
    line += (char)Serial.read();
    if (line.endsWith("\n") || line.endsWith("\r")) {
      obey(line);
      line = "";
    }
  }
  if (microphone.readBytes((char *)slots, sizeof slots) != sizeof slots) {  // a read failed
    if (newcomer.isEmpty())
      rtspk_restart(&state);
    return;
  }
  for (int i = 0; i < RTSPK_HALF_FRAME; i++)
    samples[i] = slots[i][0] >> 16;
  if (rtspk_push(&state, samples)) {
    const rtspk_identity who = rtspk_read(&state);
    Serial.println(who.name ? who.name : who.speaker == RTSPK_SILENCE ? "(silence)" : "(unknown)");
  }
  if (rtspk_enroll_progress(&state) >= 1) {
    keep(rtspk_enroll_finish(&state, newcomer.c_str(), voices, sizeof voices));
    rtspk_restart(&state);  // saving took a while, and a refusal leaves the enrolment open
    newcomer = "";
  }
}
