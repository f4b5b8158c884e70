#if ML_AGENTS_4
namespace Unity.InferenceEngine { public class ModelAsset : UnityEngine.ScriptableObject { } }
#elif ML_AGENTS_3
namespace Unity.Sentis { public class ModelAsset : UnityEngine.ScriptableObject { } }
#else
namespace Unity.Barracuda { public class NNModel : UnityEngine.ScriptableObject { } }
#endif
